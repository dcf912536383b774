#include "runtime/bench.hpp"

#include "catalog/providers.hpp"
#include "measure/statistics.hpp"
#include "runtime/race.hpp"
#include "util/clock.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

/// For a measurement beside the timed runs: up to 15 rounds in 3 seconds, and 3 unless they are very slow.
bool has_time(int round, const Stopwatch& time) {
  return round < 15 && time.milliseconds() < (round < 3 ? 30'000 : 3000);
}

std::vector<double> milliseconds_of(const BurstResult& runs) {
  std::vector<double> times;
  for (const uint64_t nanoseconds : runs.nanoseconds) times.push_back(static_cast<double>(nanoseconds) / 1e6);
  return times;
}

int cold_starts_for(const Contender& contender, const BenchPlan& plan) {
  constexpr double kSlowStartMs = 30'000;
  double start_ms = 0;
  for (const Contender::Part& part : contender.parts) {
    const Timing& timing = part.evidence->seen.timing;
    start_ms += timing.load_ms.value_or(0) + timing.first_run_ms.value_or(0);
  }
  return plan.cold_starts.value_or(start_ms > kSlowStartMs ? 1 : 3);
}

void split_copies(Contender& contender, size_t index) {
  const Contender::Part& part = contender.parts[index];
  Bench& bench = *part.evidence->bench;
  const auto is_accelerator = [](const ProviderAttempt& attempt) {
    return attempt.outcome == Load::Loaded && !runs_on_cpu(attempt.choice.id);
  };
  if (std::ranges::none_of(part.seen.attempts, is_accelerator)) return;
  std::array<std::vector<double>, 2> medians;
  const Stopwatch time;
  for (int round = 0; has_time(round, time); ++round) {
    for (const size_t side : {0, 1}) {
      const auto reply = contender.ask(side == 0 ? Task::RunOnDevice : Task::RunFirstShapes, index,
                                       {.milliseconds = 10, .lead_in = 1});
      if (reply && !reply->is_done) bench.unavailable["copies"] = reply->refusal;
      if (!reply || !reply->is_done) return;
      medians.at(side).push_back(percentile(milliseconds_of(reply->runs), 50));
    }
  }
  std::vector<double> shares;
  for (size_t i = 0; i < medians[0].size(); ++i) shares.push_back(std::min(medians[0][i] / medians[1][i], 1.0));
  const double whole = percentile(medians[1], 50);
  const double compute = whole * percentile(shares, 50);
  bench.split = {whole, compute, whole - compute, part.copied_bytes};
}

/// Goes through the parts in order, with two runs of each: the first follows another model, and the second its own.
void time_pass(Contender& contender) {
  const size_t count = contender.parts.size();
  std::vector<std::vector<double>> losses(count);
  std::vector<std::vector<double>> settled(count);
  const Stopwatch time;
  for (int round = 0; has_time(round, time); ++round) {
    for (size_t i = 0; i < count; ++i) {
      const auto reply = contender.ask(Task::RunFirstShapes, i, {.runs = 2});
      if (!reply) return;
      const std::vector<double> times = milliseconds_of(reply->runs);
      losses[i].push_back(count > 1 ? times.at(0) - times.at(1) : 0);
      settled[i].push_back(times.at(1));
    }
  }
  PassTime& pass = contender.pipeline->pass.emplace();
  for (size_t i = 0; i < count; ++i) {
    const Bench& bench = *contender.parts[i].evidence->bench;
    double run_ms = percentile(settled[i], 50);
    for (const Level& level : bench.levels) {
      if (level.concurrency == 1 && !level.rate)
        run_ms = (level.by_shape.empty() ? level.latency : level.by_shape[0].latency).p50_ms.value;
    }
    pass.loading_ms += bench.cold_start.total_ms;
    pass.switching_ms += std::max(0.0, percentile(losses[i], 50));
    pass.total_ms += pass.run_ms.emplace_back(run_ms) * contender.parts[i].entrant.runs_in_a_pass;
  }
  pass.total_ms += pass.switching_ms;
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

void run_benches(const std::vector<Subject>& subjects, const BenchPlan& plan, Evidence& evidence,
                 const std::function<void(const std::string&)>& on_progress) {
  std::string stage;
  std::string status;
  const Stopwatch time;
  const auto show = [&] {
    on_progress(fmt("{}{}{} ({:.0f} s)", stage, status.empty() ? "" : ": ", status, time.milliseconds() / 1000));
  };
  std::deque<Contender> contenders;
  int cold_starts = 1;
  for (const Subject& subject : subjects)
    cold_starts = std::max(cold_starts, cold_starts_for(contenders.emplace_back(subject, evidence, show), plan));
  for (int left = cold_starts; left > 0; --left) {
    stage = fmt("cold start {} of {}", cold_starts - left + 1, cold_starts);
    for (Contender& contender : contenders) {
      if (left == 1) {
        contender.enter();
        contender.pause();
        for (const Contender::Part& part : contender.parts) {
          if (part.evidence->bench) part.evidence->bench->price_per_hour = plan.price_per_hour;
        }
      } else if (left <= cold_starts_for(contender, plan)) {
        contender.start();
        contender.stop();
      }
    }
  }
  std::map<const Contender*, std::optional<Estimate>> pass_ratios;
  for (const Level& load : loads_of(plan)) {
    stage = load.rate ? fmt("{:g} a second", *load.rate) : fmt("{} at a time", load.concurrency);
    Race race(contenders, plan, load, status);
    race.run();
    for (const Contender& contender : contenders) pass_ratios.try_emplace(&contender, race.pass_ratio(contender));
  }
  status.clear();
  for (Contender& contender : contenders) {
    stage = "switching between the models";
    if (contender.pipeline != nullptr) time_pass(contender);
    if (contender.pipeline != nullptr && contender.pipeline->pass)
      contender.pipeline->pass->ratio = pass_ratios[&contender];
    // Before the tensors that stay on the device add to its memory.
    contender.describe();
    stage = "timing the copies";
    for (size_t part = 0; contender.is_alive() && part < contender.parts.size(); ++part) split_copies(contender, part);
    contender.stop();
  }
}

}  // namespace whereran
