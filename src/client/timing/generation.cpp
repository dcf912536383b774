#include "client/timing/generation.hpp"

#include <deque>
#include <numeric>

#include "client/timing/scheduler.hpp"
#include "measure/statistics/statistics.hpp"
#include "os/clock.hpp"

namespace whereran::client::inline timing {
namespace {

/// A round that takes longer has warmed up within itself.
constexpr double kSlowRoundMs = 20'000;

bool has_device(const TimedSubject& subject) {
  return !std::ranges::all_of(loaded_providers(subject.parts.back().seen.attempts), runs_on_cpu, &ProviderChoice::id);
}

/// Without a number of rounds or a duration: 3 to 15 rounds, of about 3 seconds in all for each way that is timed.
bool has_enough(const BenchPlan& plan, size_t rounds, double each_lane_ms) {
  if (plan.runs) return rounds >= *plan.runs;
  if (plan.seconds) return rounds >= 1 && each_lane_ms >= 1000 * *plan.seconds;
  return rounds >= 15 || (rounds >= 1 && each_lane_ms >= (rounds < 3 ? kSlowRoundMs : 3000));
}

struct Lane {
  TimedSubject* subject;
  GenerationRounds rounds;
};

Generation generation_of(const Lane& on_host, const Lane* on_device) {
  const protocol::Generated& last = on_host.rounds.last();
  Generation generation{on_host.rounds.times(),      on_host.subject->parts.back().model.session,
                        last.prompt_length,          last.batch,
                        std::ssize(last.tokens),     on_host.rounds.count(),
                        on_host.rounds.encoder_ms(), last.cache_bytes};
  std::tie(generation.tokens, generation.has_given_inputs) = std::tie(last.tokens, last.has_given_inputs);
  if (on_device == nullptr) return generation;
  const GenerationRounds& bound = on_device->rounds;
  if (bound.count() == 0 || !bound.refusal().empty()) {
    generation.cache_on_device_obstacle = bound.refusal().empty() ? "its runs did not complete" : bound.refusal();
  } else if (bound.last().tokens != last.tokens) {
    generation.cache_on_device_obstacle = Generation::kGivesOtherTokens;
  } else {
    std::tie(generation.cache_on_device, generation.cache_device) = std::pair(bound.times(), bound.last().device);
  }
  return generation;
}

std::vector<Generation> time_generations(std::deque<TimedSubject>& subjects, protocol::GenerationOrder order,
                                         const BenchPlan& plan, std::string& status) {
  std::vector<Lane> lanes;
  for (TimedSubject& subject : subjects) {
    if (!subject.is_alive()) continue;
    order.parts.resize(subject.parts.size());
    std::ranges::iota(order.parts, 0);
    lanes.push_back({&subject, {protocol::Action::Generate, order}});
    if (has_device(subject)) lanes.push_back({&subject, {protocol::Action::GenerateOnDevice, order}});
  }
  const os::Stopwatch time;
  std::vector<bool> is_live(lanes.size(), true);
  const auto is_over = [&](size_t /*round*/) {
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < lanes.size(); ++i)
      fewest = is_live[i] ? std::min<size_t>(fewest, lanes[i].rounds.count()) : fewest;
    return fewest == SIZE_MAX || has_enough(plan, fewest, time.milliseconds() / static_cast<double>(lanes.size()));
  };
  Scheduler::take_turns(lanes.size(), is_over, [&](size_t lane, size_t round) {
    status = round == 0 ? "warming up" : fmt("round {}", round);
    auto& [subject, rounds] = lanes[lane];
    is_live[lane] = subject->is_alive() && rounds.run(subject->process());
    if (subjects.size() > 1 && subject->is_alive()) subject->process().pause();
  });
  std::vector<Generation> generations;
  for (size_t i = 0; i < lanes.size(); ++i) {
    const bool has_twin = i + 1 < lanes.size() && lanes[i + 1].subject == lanes[i].subject;
    if (is_live[i]) generations.push_back(generation_of(lanes[i], has_twin ? &lanes[i + 1] : nullptr));
    i += has_twin ? 1 : 0;
  }
  return generations;
}

}  // namespace

bool GenerationRounds::run(SessionProcess& process) {
  if (has_failed_) return false;
  const os::Stopwatch time;
  const auto reply = process.ask({.action = action_, .part = order_.parts.back(), .generation = order_});
  has_failed_ = !reply || !reply->generated;
  if (reply) refusal_ = reply->refusal;
  if (!has_failed_ && (std::exchange(is_warm_, true) || time.milliseconds() > kSlowRoundMs))
    rounds_.push_back(*reply->generated);
  return !has_failed_;
}

GenerationTimes GenerationRounds::times() const {
  std::vector<double> firsts;
  std::vector<double> rates;
  std::vector<double> later;
  for (const protocol::Generated& round : rounds_) {
    const auto own = std::span(round.token_ms).subspan(1);
    firsts.push_back(round.token_ms.at(0));
    rates.push_back(1000.0 * static_cast<double>(round.batch * std::ssize(own)) /
                    std::accumulate(own.begin(), own.end(), 0.0));
    later.insert(later.end(), own.begin(), own.end());
  }
  return {measure::percentile(firsts, 50), measure::percentile(rates, 50), measure::percentile(later, 50),
          measure::percentile(later, 95)};
}

std::optional<double> GenerationRounds::encoder_ms() const {
  std::vector<double> times;
  for (const protocol::Generated& round : rounds_) {
    if (round.encoder_ms) times.push_back(*round.encoder_ms);
  }
  return times.empty() ? std::nullopt : std::optional(measure::percentile(times, 50));
}

Evidence run_generations(const std::vector<Subject>& asked, const BenchPlan& plan, const Evidence& checked,
                         const os::Context& context) {
  std::string status = "loading";
  const os::Stopwatch time;
  const auto show = [&] { context.on_progress(fmt("generating: {} ({:.0f} s)", status, time.milliseconds() / 1000)); };
  std::deque<TimedSubject> subjects;
  for (const Subject& subject : asked) {
    TimedSubject& timed = subjects.emplace_back(subject, checked.sessions, context, show);
    if (timed.parts.size() == subject.models.size()) timed.start_for_timing();
    if (timed.is_alive()) timed.process().pause();
  }
  const auto each_of = [](const std::vector<int64_t>& sizes) {
    return sizes.empty() ? std::vector<std::optional<int64_t>>(1)
                         : std::vector<std::optional<int64_t>>(sizes.begin(), sizes.end());
  };
  Evidence evidence = checked;
  for (const auto length : each_of(plan.generation.prompt_lengths)) {
    for (const auto batch : each_of(plan.generation.batches)) {
      std::ranges::move(time_generations(subjects, {{}, plan.generation.tokens, length, batch}, plan, status),
                        back_inserter(evidence.generations));
    }
  }
  for (TimedSubject& subject : subjects) {
    subject.describe();
    subject.stop();
    evidence.sessions = subject.added_to(std::move(evidence.sessions));
  }
  return evidence;
}

}  // namespace whereran::client::inline timing
