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
