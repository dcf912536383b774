#pragma once

#include "evidence/settings.hpp"
#include "evidence/tuning.hpp"

namespace whereran::tuning::inline search {

/// A change that is worth a trial.
struct Alternative {
  Tweak tweak;
  /// It may change the outputs, or where nodes run.
  bool changes_work = true;
  /// With it, the code that tune prints serves one set of shapes, from one thread at a time.
  bool binds_tensors = false;
  bool fixes_shapes = false;
};

struct TuningInput {
  /// With the providers that loaded.
  const SessionSpec& request;
  Goal goal;
  /// By the affinity mask and the cgroup's quota.
  int usable_cores;
  bool has_convolutions;
  bool has_named_dimensions;
  std::optional<Arena> arena;
};

/// Those that apply to the providers and differ from what the request has, the likeliest to matter for the goal first.
std::vector<Alternative> alternatives_for(const TuningInput& situation);

/// Of any provider.
Strings tunable_keys();

/// For a change that the user asks for.
Alternative alternative_of(const Tweak& tweak);

}  // namespace whereran::tuning::inline search
