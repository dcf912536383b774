#pragma once

#include <functional>
#include <vector>

#include "worker/tested_model.hpp"

namespace whereran::worker::inline steps {

struct RunBudget {
  int least = 1;
  int most = 1;
  /// Between those two, runs stop once this much time has gone.
  double milliseconds = 0;
};

struct TimedRuns {
  std::vector<double> milliseconds;
  /// Of the last run: a fault such as a replayed graph shows only from the second on.
  std::vector<model::Tensor> outputs;
};

/// Each time covers the copies in and out, so the device has finished when the clock stops.
OrtResult<TimedRuns> run_timed(const Session& session, const Feed& feed, RunBudget budget, Step step);

struct ApplicationRuns {
  /// Without the time of loading.
  Timing timing;
  std::vector<model::Tensor> first_outputs;
  std::expected<std::vector<model::Tensor>, RunFailure> last_outputs;
};

/// Above this, a model gets one warm run and one profiled run.
constexpr double kSlowRunMilliseconds = 2000;

/// A first run, whose time `on_first` gets, and then the plan's warm ones. The first's outputs are kept only for a
/// gate.
ApplicationRuns run_as_application(const TestedModel& tested, const Session& session, const CheckPlan& plan,
                                   const std::function<void(double)>& on_first);

}  // namespace whereran::worker::inline steps
