#pragma once

#include "worker/ort/session.hpp"

namespace whereran::worker::inline ort {

/// A session's runs with their inputs and outputs left on the device, by IO binding.
class ResidentRun {
 public:
  /// Copies the inputs to the device, and runs once. The error says why this provider or runtime cannot.
  static OrtResult<ResidentRun> bind(const Ort& ort, const Session& session, const Feed& feed,
                                     const ProviderChoice& provider);

  /// Returns once the device has finished.
  [[nodiscard]] OrtResult<void> run() const;

 private:
  ResidentRun(const Ort& ort, const Session& session);
  [[nodiscard]] OrtResult<void> prepare_read_back();

  const Ort* ort_;
  const Session* session_;
  OrtHandle<OrtIoBinding> binding_;
  /// WebGPU waits only for what is read back: so one element of an output is, from the first of these to the second.
  Session::Values outputs_;
  OrtHandle<OrtValue> on_device_;
  OrtHandle<OrtValue> on_host_;
};

/// Of the memory in which the session leaves its outputs. Nothing before ORT 1.23, or if that has no arena.
std::optional<Arena> arena_of(const Ort& ort, const Session& session);

}  // namespace whereran::worker::inline ort
