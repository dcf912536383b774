#pragma once

#include "evidence/evidence.hpp"
#include "evidence/settings.hpp"

namespace whereran::tuning::inline snippets {

/// Code that makes this session and runs it, and a [[model]] that asks for `configured`. `outputs` are the model's.
Snippets make_snippets(const SessionEvidence& session, const Strings& outputs, const SessionSpec& configured);

/// For a user who has that [[model]] already: its keys alone, with a comment that says so.
void as_changes(std::optional<Snippets>& snippets);

/// After ORT_, in the order of Optimisation.
constexpr std::array kOrtLevels{"DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL"};

/// Which of a plugin's devices a choice stands for.
struct PluginDevices {
  std::string provider_name;
  /// Kinds such as NPU, or OpenVINO's own names. Empty for any.
  Strings names;
  /// Otherwise it takes the first.
  bool takes_all = false;
};

inline PluginDevices plugin_devices(const ProviderChoice& choice, const std::string& ort_name) {
  const std::string device = choice.named_device();
  if (!device.starts_with("AUTO")) return {ort_name, device.empty() ? Strings{} : Strings{device}};
  return {ort_name + ".AUTO", device.contains(':') ? split(device.substr(device.find(':') + 1), ',') : Strings{}, true};
}

struct SnippetPlan {
  struct Accelerator {
    ProviderChoice choice;
    std::string ort_name;
    /// Its library, if it is a plugin.
    std::string plugin;
  };
  const SessionSpec& request;
  Settings settings;
  std::vector<Accelerator> providers;
  std::map<std::string, int64_t> fixed_dims;
  std::string arena_to_shrink;
  bool captures = false;
  Strings inputs;
  Strings outputs;
};

/// Source code that makes a session, with a `run` that takes inputs on the host and gives outputs there.
std::string python_code(const SnippetPlan& plan);
std::string cpp_code(const SnippetPlan& plan);

}  // namespace whereran::tuning::inline snippets
