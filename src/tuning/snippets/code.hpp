#pragma once

#include "evidence/settings.hpp"

/// Source code that makes a session, with a `run` that takes inputs on the host and gives outputs there.
namespace whereran::tuning::inline snippets {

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

std::string python_code(const SnippetPlan& plan);
std::string cpp_code(const SnippetPlan& plan);

}  // namespace whereran::tuning::inline snippets
