#include "runtime/timed_runs.hpp"

#include "runtime/channel.hpp"
#include "util/clock.hpp"

namespace whereran {

OrtResult<TimedRuns> run_timed(const Session& session, const Feed& feed, RunBudget budget, Step step) {
  constexpr double kHeartbeatMilliseconds = 10;
  TimedRuns runs;
  const Stopwatch total;
  Stopwatch silence;
  channel::send_step(step);
  for (int count = 1;; ++count) {
    const Stopwatch time;
    const auto outputs = session.run(feed);
    runs.milliseconds.push_back(time.milliseconds());
    if (!outputs) return std::unexpected(outputs.error());
    if (count >= budget.most || (count >= budget.least && total.milliseconds() >= budget.milliseconds)) {
      runs.outputs = session.read(*outputs);
      return runs;
    }
    if (silence.milliseconds() < kHeartbeatMilliseconds) continue;
    channel::send_step(step);
    silence = {};
  }
}

}  // namespace whereran
