#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/ort/ort.hpp"

namespace whereran::worker::inline ort {

/// Adds providers to session options, each in the way that the C API has for it.
class ProviderAppender {
 public:
  explicit ProviderAppender(const Ort& ort) : ort_(ort) {}

  /// Registers a plugin provider library, and returns the ids of the providers for which it offers a device.
  OrtResult<Strings> register_plugin(const std::string& path);
  [[nodiscard]] bool is_plugin(const std::string& id) const { return plugin_devices_.contains(id); }

  [[nodiscard]] OrtResult<void> append(OrtSessionOptions* options, const ProviderChoice& choice) const;

 private:
  [[nodiscard]] std::vector<const OrtEpDevice*> devices() const;
  /// On a GPU if it offers one, else on an NPU, else on the CPU.
  [[nodiscard]] OrtResult<void> append_plugin(OrtSessionOptions* options, const std::string& id, Options all) const;

  const Ort& ort_;
  std::map<std::string, std::vector<const OrtEpDevice*>> plugin_devices_;
  Strings registered_;
  /// By path.
  std::map<std::string, Strings> offers_;
};

}  // namespace whereran::worker::inline ort
