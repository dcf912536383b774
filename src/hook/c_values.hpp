#pragma once

#include <optional>

#include "hook/recording.hpp"
#include "hook/runtimes.hpp"

namespace whereran::hook {

/// Copies of the C API's values, from the host or from a device, in the form that send_values takes.
struct CopiedValues {
  Records layout;
  std::string bytes;
  std::optional<Unrecorded> trouble;

  /// `role` is "input" or "output". An optional that has no value is left out.
  void add(const Runtime& runtime, std::string_view role, std::string_view name, const OrtValue* value);
  void append(const CopiedValues& other);
};

/// Adds a value's shape to the offer.
void add_to_offer(const Runtime& runtime, const OrtValue* value, Offer& offer);

/// False for what is no tensor.
bool is_host_tensor(const Runtime& runtime, const OrtValue* value);

}  // namespace whereran::hook
