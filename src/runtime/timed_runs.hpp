#pragma once

#include <optional>
#include <vector>

#include "runtime/session.hpp"

namespace whereran {

struct RunBudget {
  int least = 1;
  int most = 1;
  /// Between those two, runs stop once this much time has gone.
  double milliseconds = 0;
};

struct TimedRuns {
  std::vector<double> milliseconds;
  /// Of the last run: a fault such as a replayed graph shows only from the second on.
  std::vector<Tensor> outputs;
};

/// Each time covers the copies in and out, so the device has finished when the clock stops.
OrtResult<TimedRuns> run_timed(const Session& session, const Feed& feed, RunBudget budget, Step step);

}  // namespace whereran
