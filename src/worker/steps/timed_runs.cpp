#include "worker/steps/timed_runs.hpp"

#include "measure/statistics/statistics.hpp"
#include "protocol/channel.hpp"

namespace whereran::worker::inline steps {

OrtResult<TimedRuns> run_timed(const Session& session, const Feed& feed, RunBudget budget, Step step) {
  constexpr double kHeartbeatMilliseconds = 10;
  TimedRuns runs;
  const os::Stopwatch total;
  os::Stopwatch silence;
  protocol::channel::send_step(step);
  for (int count = 1;; ++count) {
    const os::Stopwatch time;
    const auto outputs = session.run(feed);
    runs.milliseconds.push_back(time.milliseconds());
    if (!outputs) return std::unexpected(outputs.error());
    if (count >= budget.most || (count >= budget.least && total.milliseconds() >= budget.milliseconds)) {
      runs.outputs = session.read(*outputs);
      return runs;
    }
    if (silence.milliseconds() < kHeartbeatMilliseconds) continue;
    protocol::channel::send_step(step);
    silence = {};
  }
}

ApplicationRuns run_as_application(const TestedModel& tested, const Session& session, const CheckPlan& plan,
                                   const std::function<void(double)>& on_first) {
  if (const Strings& impossible = tested.inputs().impossible; !impossible.empty())
    return {.last_outputs =
                std::unexpected(RunFailure{"whereran cannot make an input of this type", false, {}, impossible})};
  const Feed feed(tested.ort(), tested.inputs().tensors);
  ApplicationRuns result;
  auto runs = run_timed(session, feed, {}, Step::Running);
  if (runs) {
    const double first = result.timing.first_run_ms.emplace(runs->milliseconds[0]);
    if (plan.is_for_gate) result.first_outputs = std::move(runs->outputs);
    on_first(first);
    const RunBudget usual{.least = first > kSlowRunMilliseconds ? 1 : 3, .most = 20, .milliseconds = 1000};
    runs = run_timed(session, feed, plan.runs ? RunBudget{*plan.runs, *plan.runs} : usual, Step::Running);
  }
  if (!runs) return {.timing = result.timing, .last_outputs = std::unexpected(tested.describe_failure(runs.error()))};
  result.timing.runs = std::ssize(runs->milliseconds);
  result.timing.p50_ms = measure::percentile(runs->milliseconds, 50);
  result.timing.p95_ms = measure::percentile(runs->milliseconds, 95);
  result.last_outputs = std::move(runs->outputs);
  return result;
}

}  // namespace whereran::worker::inline steps
