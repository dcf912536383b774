#include "client/timing/bench.hpp"

#include "client/timing/timed_load.hpp"
#include "measure/statistics/statistics.hpp"
#include "os/clock.hpp"

namespace whereran::client::inline timing {
namespace {

/// For a measurement beside the timed runs: up to 15 rounds in 3 seconds, and 3 unless they are very slow.
bool has_time(int round, const os::Stopwatch& time) {
  return round < 15 && time.milliseconds() < (round < 3 ? 30'000 : 3000);
}

int cold_starts_for(const TimedSubject& subject, const BenchPlan& plan) {
  constexpr double kSlowStartMs = 30'000;
  double start_ms = 0;
  for (const TimedSubject::Part& part : subject.parts) {
    const Timing& timing = part.checked->seen.timing;
    start_ms += timing.load_ms.value_or(0) + timing.first_run_ms.value_or(0);
  }
  return plan.cold_starts.value_or(start_ms > kSlowStartMs ? 1 : 3);
}

void split_copies(TimedSubject& subject, size_t index) {
  TimedSubject::Part& part = subject.parts[index];
  Bench& bench = *part.bench;
  const auto is_accelerator = [](const ProviderAttempt& attempt) {
    return attempt.outcome == Load::Loaded && !runs_on_cpu(attempt.choice.id);
  };
  if (std::ranges::none_of(part.seen.attempts, is_accelerator)) return;
  std::array<std::vector<double>, 2> medians;
  const os::Stopwatch time;
  for (int round = 0; has_time(round, time); ++round) {
    for (const size_t side : {0, 1}) {
      const auto reply =
          subject.process().ask({side == 0 ? protocol::Action::RunOnDevice : protocol::Action::RunFirstShapes,
                                 index,
                                 {.milliseconds = 10, .lead_in = 1}});
      if (reply && !reply->is_done) bench.unavailable["copies"] = reply->refusal;
      if (!reply || !reply->is_done) return;
      medians.at(side).push_back(measure::percentile(milliseconds_of(reply->runs), 50));
    }
  }
  std::vector<double> shares;
  for (size_t i = 0; i < medians[0].size(); ++i) shares.push_back(std::min(medians[0][i] / medians[1][i], 1.0));
  const double whole = measure::percentile(medians[1], 50);
  const double compute = whole * measure::percentile(shares, 50);
  bench.split = {whole, compute, whole - compute, part.loaded.copied_bytes};
}

/// Goes through the parts in order, with two runs of each: the first follows another model, and the second its own.
std::optional<PassTime> time_pass(TimedSubject& subject) {
  const size_t count = subject.parts.size();
  std::vector<std::vector<double>> losses(count);
  std::vector<std::vector<double>> settled(count);
  const os::Stopwatch time;
  for (int round = 0; has_time(round, time); ++round) {
    for (size_t i = 0; i < count; ++i) {
      const auto reply = subject.process().ask({protocol::Action::RunFirstShapes, i, {.runs = 2}});
      if (!reply) return std::nullopt;
      const std::vector<double> times = milliseconds_of(reply->runs);
      losses[i].push_back(count > 1 ? times.at(0) - times.at(1) : 0);
      settled[i].push_back(times.at(1));
    }
  }
  PassTime pass;
  for (size_t i = 0; i < count; ++i) {
    const Bench& bench = *subject.parts[i].bench;
    double run_ms = measure::percentile(settled[i], 50);
    for (const Level& level : bench.levels) {
      if (level.concurrency == 1 && !level.rate)
        run_ms = (level.by_shape.empty() ? level.latency : level.by_shape[0].latency).p50_ms.value;
    }
    pass.loading_ms += bench.cold_start.total_ms;
    pass.switching_ms += std::max(0.0, measure::percentile(losses[i], 50));
    pass.total_ms += pass.run_ms.emplace_back(run_ms) * subject.parts[i].model.runs_in_a_pass;
  }
  pass.total_ms += pass.switching_ms;
  return pass;
}

std::vector<Level> loads_of(const BenchPlan& plan) {
  std::vector<Level> loads;
  for (const int concurrency : plan.concurrencies) {
    if (plan.rates.empty()) loads.push_back({concurrency});
    for (const double rate : plan.rates) loads.push_back({concurrency, rate});
  }
  return loads;
}

}  // namespace

Evidence run_benches(const std::vector<Subject>& asked, const BenchPlan& plan, const Evidence& checked,
                     const os::Context& context) {
  std::string stage;
  std::string status;
  const os::Stopwatch time;
  const auto show = [&] {
    context.on_progress(
        fmt("{}{}{} ({:.0f} s)", stage, status.empty() ? "" : ": ", status, time.milliseconds() / 1000));
  };
  std::deque<TimedSubject> subjects;
  int cold_starts = 1;
  for (const Subject& subject : asked)
    cold_starts =
        std::max(cold_starts, cold_starts_for(subjects.emplace_back(subject, checked.sessions, context, show), plan));
  for (int left = cold_starts; left > 0; --left) {
    stage = fmt("cold start {} of {}", cold_starts - left + 1, cold_starts);
    for (TimedSubject& subject : subjects) {
      if (left == 1) {
        subject.start_for_timing();
        if (subject.is_alive()) subject.process().pause();
      } else if (left <= cold_starts_for(subject, plan)) {
        subject.start();
        subject.stop();
      }
    }
  }
  std::map<const TimedSubject*, std::optional<Estimate>> pass_ratios;
  for (const Level& load : loads_of(plan)) {
    stage = load.rate ? fmt("{:g} a second", *load.rate) : fmt("{} at a time", load.concurrency);
    TimedLoad timed(subjects, plan, load, status);
    timed.run();
    for (const TimedSubject& subject : subjects) pass_ratios.try_emplace(&subject, timed.pass_ratio(subject));
  }
  status.clear();
  Evidence evidence = checked;
  for (TimedSubject& subject : subjects) {
    stage = "switching between the models";
    if (auto pass = subject.pipeline && subject.is_alive() ? time_pass(subject) : std::nullopt) {
      pass->ratio = pass_ratios[&subject];
      evidence.pipelines.at(*subject.pipeline).pass = pass;
    }
    // Before the tensors that stay on the device add to its memory.
    subject.describe();
    stage = "timing the copies";
    for (size_t part = 0; subject.is_alive() && part < subject.parts.size(); ++part) split_copies(subject, part);
    subject.stop();
    evidence.sessions = subject.added_to(std::move(evidence.sessions));
  }
  for (SessionEvidence& session : evidence.sessions) {
    if (session.bench) session.bench->price_per_hour = plan.price_per_hour;
  }
  return evidence;
}

}  // namespace whereran::client::inline timing
