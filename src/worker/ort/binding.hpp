#pragma once

#include <list>
#include <mutex>

#include "worker/ort/session.hpp"

namespace whereran::worker::inline ort {

/// A session's runs from the host and back to it, through tensors that are bound to it and kept, as graph capture
/// needs. Each set of shapes has its own. Runs from several threads take turns.
class BoundRuns {
 public:
  BoundRuns(const Ort& ort, const SessionPlan& plan);

  [[nodiscard]] OrtResult<Session::Values> run(const Session& session, const Feed& feed);

 private:
  struct Tensors {
    std::vector<Dims> shapes;
    Session::Values inputs;
    Session::Values outputs;
    /// Without their values.
    std::vector<model::Tensor> output_forms;
    OrtHandle<OrtIoBinding> binding{nullptr, nullptr};
    OrtHandle<OrtRunOptions> options{nullptr, nullptr};
    bool are_bound = false;
  };

  [[nodiscard]] OrtResult<void> choose_memory(const Session& session);
  [[nodiscard]] OrtResult<Tensors> make_tensors(const Session& session, const Feed& feed);
  [[nodiscard]] OrtResult<void> copy(const OrtValue* from, OrtValue* to, const model::Tensor& form) const;

  const Ort& ort_;
  Binding kind_;
  ProviderChoice provider_;
  std::string arena_to_shrink_;
  bool captures_;
  /// ORT's own function copies only for the providers that it holds as plugins.
  int (*cuda_copy_)(void* to, const void* from, size_t size, int direction) = nullptr;
  int (*cuda_wait_)(void* stream) = nullptr;
  std::mutex mutex_;
  OrtHandle<OrtAllocator> allocator_;
  std::list<Tensors> known_;
};

/// The memory in which a session makes each of its outputs.
struct OutputPlaces {
  /// The error says why none can be left on a device.
  static OrtResult<OutputPlaces> of(const Ort& ort, const Session& session, const ProviderChoice& provider);

  /// As Python's IO binding names it: "cuda", "webgpu".
  [[nodiscard]] std::string device_name(const Ort& ort) const;

  std::vector<const OrtMemoryInfo*> each;
  OrtHandle<OrtMemoryInfo> host;
  /// What `each` points to, where ORT is too old to say.
  OrtHandle<OrtMemoryInfo> assumed;
};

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
