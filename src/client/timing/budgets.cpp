#include "client/timing/generation.hpp"
#include "client/timing/timed_load.hpp"
#include "measure/statistics/sequential.hpp"
#include "measure/statistics/statistics.hpp"
#include "os/clock.hpp"

namespace whereran::client::inline timing {
namespace {

/// Slow runs come in bunches, so no shorter stretch can refuse a model.
constexpr double kShortestRefusalMs = 2000;
/// A test that is still open is given up after the longer of these.
constexpr double kLongestTrialMs = 30'000;
constexpr uint64_t kMostSlowRuns = 500;

using Wanted = bool (*)(const Budget&);

Subject subject_of(const GateEvidence& gate, Wanted is_wanted) {
  Subject subject;
  for (const Candidate& candidate : gate.candidates) {
    for (const Candidate::Part& part : candidate.parts) {
      if (part.runs_in_a_pass > 0 && is_wanted(candidate.budget))
        subject.models.push_back({part.session, std::to_string(part.session), {}, part.runs_in_a_pass});
    }
  }
  return subject;
}

/// The places of a candidate's parts in the session process. Empty unless all that run are there.
std::vector<size_t> places_of(const Candidate& candidate, const TimedSubject& subject) {
  std::vector<size_t> places;
  for (const Candidate::Part& part : candidate.parts) {
    if (part.runs_in_a_pass == 0) continue;
    const auto found =
        std::ranges::find(subject.parts, part.session, [](const TimedSubject::Part& own) { return own.model.session; });
    if (found == subject.parts.end()) return {};
    places.push_back(static_cast<size_t>(found - subject.parts.begin()));
  }
  return places;
}

/// A pipeline's pass is timed as one run of each part, times the runs that it has in a pass.
std::optional<LatencyTrial> try_latency(TimedSubject& subject, const std::vector<size_t>& places, double budget_ms) {
  constexpr double kBurstMs = 20;
  double typical_ms = 0;
  Scheduler scheduler;
  for (const size_t place : places) {
    Level unused;
    typical_ms += scheduler.warm_up(subject.process(), place, 1, unused);
  }
  const auto count = static_cast<uint64_t>(std::clamp(kBurstMs / std::max(typical_ms, 1e-6), 1.0, 1000.0));
  LatencyTrial trial;
  std::vector<double> times;
  for (const os::Stopwatch time;
       trial.decision == Decision::Open && (time.milliseconds() < kLongestTrialMs || trial.runs < kMostSlowRuns);) {
    std::vector<double> passes(count);
    for (const size_t place : places) {
      const auto reply = scheduler.run(subject.process(), place, {.runs = count, .lead_in = count > 1 ? 1U : 0U});
      if (!reply) return std::nullopt;
      for (size_t i = 0; i < count; ++i)
        passes[i] += static_cast<double>(reply->nanoseconds.at(i)) / 1e6 * subject.parts[place].model.runs_in_a_pass;
    }
    times.insert(times.end(), passes.begin(), passes.end());
    trial.runs += count;
    trial.slow_runs +=
        static_cast<uint64_t>(std::ranges::count_if(passes, [&](double pass) { return pass > budget_ms; }));
    trial.decision = measure::decide_p95(trial.runs, trial.slow_runs);
    if (trial.decision == Decision::Over && time.milliseconds() < kShortestRefusalMs) trial.decision = Decision::Open;
  }
  trial.p95_ms = measure::percentile(std::move(times), 95);
  return trial;
}

/// Slow rounds come in bunches too, so a model is refused only once several have missed, over some time.
void try_generation(TimedSubject& subject, const std::vector<size_t>& places, Candidate& candidate) {
  const Budget& budget = candidate.budget;
  const GenerationPlan& plan = budget.generation;
  const auto first_of = [](const std::vector<int64_t>& sizes) {
    return sizes.empty() ? std::nullopt : std::optional(sizes[0]);
  };
  const bool has_device = !std::ranges::all_of(loaded_providers(subject.parts[places.back()].seen.attempts),
                                               runs_on_cpu, &ProviderChoice::id);
  GenerationRounds rounds(
      budget.keeps_cache_on_device && has_device ? protocol::Action::GenerateOnDevice : protocol::Action::Generate,
      {places, plan.tokens, first_of(plan.prompt_lengths), first_of(plan.batches)});
  for (const os::Stopwatch time; rounds.run(subject.process());) {
    if (rounds.count() == 0) continue;
    candidate.generation = rounds.times();
    const bool is_settled = budget.is_met_by(*candidate.generation)
                                ? rounds.count() >= 3
                                : rounds.count() >= 7 && time.milliseconds() > kShortestRefusalMs;
    if (is_settled || time.milliseconds() > kLongestTrialMs) return;
  }
  candidate.generation.reset();
  candidate.generation_obstacle = rounds.refusal();
}

std::optional<double> speedup_of(const Candidate& candidate, const std::vector<SessionEvidence>& sessions,
                                 const std::vector<SessionEvidence>& on_cpu) {
  double cpu_ms = 0;
  double own_ms = 0;
  for (const Candidate::Part& part : candidate.parts) {
    if (part.runs_in_a_pass == 0) continue;
    const auto& own = sessions[part.session].bench;
    const auto& cpu = on_cpu[part.session].bench;
    if (!own || !cpu || own->levels.empty() || cpu->levels.empty() || !own->levels[0].ratio ||
        !own->levels[0].ratio->is_supported)
      return std::nullopt;
    const double part_ms = cpu->levels[0].latency.p50_ms.value * part.runs_in_a_pass;
    cpu_ms += part_ms;
    own_ms += part_ms * own->levels[0].ratio->value;
  }
  return cpu_ms / own_ms;
}

}  // namespace

Evidence try_budgets(const Evidence& checked, const os::Context& context) {
  Evidence evidence = checked;
  GateEvidence& gate = evidence.gate.value();
  const auto any_wants = [&](Wanted is_wanted) {
    return std::ranges::any_of(gate.candidates, is_wanted, &Candidate::budget);
  };
  const bool needs_timing = any_wants([](const Budget& budget) {
    return budget.min_speedup_over_cpu || budget.min_duty_cycle || budget.max_device_memory_mb;
  });
  if (evidence.sessions.size() == 1 && !needs_timing && !gate.candidates[0].budget.p95_ms &&
      gate.candidates[0].budget.generation.tokens == 0)
    return evidence;

  std::string status = "loading the models together";
  const auto show = [&] { context.on_progress(status); };
  std::vector<SessionEvidence> on_cpu = checked.sessions;
  for (SessionEvidence& session : on_cpu) {
    session.request.providers = {{"cpu"}};
    session.request.session_config.erase("session.disable_cpu_ep_fallback");
  }
  std::deque<TimedSubject> subjects;
  subjects.emplace_back(subject_of(gate, [](const Budget& budget) { return budget.min_speedup_over_cpu.has_value(); }),
                        on_cpu, context, show);
  TimedSubject& together =
      subjects.emplace_back(subject_of(gate, [](const Budget&) { return true; }), checked.sessions, context, show);
  together.start_for_timing();
  for (Candidate& candidate : gate.candidates) {
    const std::vector<size_t> places = places_of(candidate, together);
    status = "timing " + printable(candidate.path);
    if (candidate.budget.p95_ms && !places.empty() && together.is_alive())
      candidate.latency = try_latency(together, places, *candidate.budget.p95_ms);
    if (candidate.budget.generation.tokens > 0 && !places.empty() && together.is_alive())
      try_generation(together, places, candidate);
  }
  if (needs_timing && together.is_alive()) {
    subjects.front().start_for_timing();
    double slowest_ms = 0;
    for (const TimedSubject::Part& part : together.parts)
      slowest_ms = std::max(slowest_ms, part.checked->seen.timing.p50_ms.value_or(0));
    const BenchPlan plan{.runs = static_cast<uint64_t>(std::clamp(500 / std::max(slowest_ms, 1e-6), 10.0, 2000.0))};
    TimedLoad(subjects, plan, {}, status).run();
  }
  together.describe();
  evidence.sessions = together.added_to(checked.sessions);
  const std::vector<SessionEvidence> timed_on_cpu = subjects.front().added_to(on_cpu);
  for (Candidate& candidate : gate.candidates) {
    if (candidate.budget.min_speedup_over_cpu)
      candidate.speedup_over_cpu = speedup_of(candidate, evidence.sessions, timed_on_cpu);
  }
  return evidence;
}

}  // namespace whereran::client::inline timing
