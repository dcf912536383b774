#pragma once

#include <functional>

#include "evidence/evidence.hpp"
#include "evidence/settings.hpp"

namespace whereran {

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

/// `evidence` has one session, which has been checked. If a gain is confirmed, a check with those settings takes its
/// place. Throws InputError on an interrupt.
void tune(Evidence& evidence, const SearchPlan& plan, const std::function<void(const std::string&)>& on_progress);

}  // namespace whereran
