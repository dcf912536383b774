#pragma once

#include "evidence/evidence.hpp"
#include "evidence/settings.hpp"
#include "os/context.hpp"

namespace whereran::tuning::inline search {

struct SearchPlan {
  Goal goal = Goal::P95;
  int concurrency = 1;
  double budget_seconds = 60;
  /// When the budget began, on the monotonic clock.
  double start_ms = 0;
  /// The user's own candidates, which come first, and the keys that are to be left alone.
  std::vector<Tweak> extra;
  Strings skip;
};

/// `checked` has one session. If a gain is confirmed, a check with those settings takes its
/// place. Throws InputError if it is cancelled.
Evidence search_settings(const Evidence& checked, const SearchPlan& plan, const os::Context& context);

}  // namespace whereran::tuning::inline search
