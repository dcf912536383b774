#include "client/timing/timed_load.hpp"

#include "host/cpu_times.hpp"
#include "os/clock.hpp"
#include "os/own_process.hpp"
#include "util/units.hpp"

namespace whereran::client::inline timing {
namespace {

/// Of each model's own running, under each load.
constexpr double kShortestMs = 1000;
constexpr double kLongestMs = 10'000;
constexpr size_t kFewestRounds = 3;
constexpr uint64_t kMostRounds = 100;

/// Short turns share out a machine's moods most evenly.
constexpr double kTurnMs = 10;
constexpr double kLoneTurnMs = 100;
/// A slower run hardly feels a cold cache or a sleeping thread, so it gets no untimed one before it.
constexpr double kSlowRunMs = 50;

/// NVML's utilisation looks back as far as a second, so the first of these two is left out.
constexpr double kSteadyMs = 2000;

}  // namespace

TimedLoad::TimedLoad(std::deque<TimedSubject>& subjects, const BenchPlan& plan, Level load, std::string& status)
    : subjects_(subjects), plan_(plan), load_(std::move(load)), status_(status), next_look_ms_(kShortestMs) {
  for (TimedSubject& subject : subjects) {
    for (size_t part = 0; subject.is_alive() && part < subject.parts.size(); ++part)
      lanes_.push_back({&subject, part, measure::Series(subject.parts[part].loaded.shape_sets), load_});
  }
}

std::optional<measure::BurstResult> TimedLoad::ask(Lane& lane, measure::Burst burst) {
  burst.concurrency = load_.concurrency;
  return scheduler_.run(lane.subject->process(), lane.part, burst);
}

/// Whole cycles of the shapes, and enough for the threads to overlap.
uint64_t TimedLoad::fewest_runs(const Lane& lane) const {
  const uint64_t shapes = lane.own().loaded.shape_sets.size();
  const uint64_t runs = load_.concurrency > 1 ? 4 * static_cast<uint64_t>(load_.concurrency) : 1;
  return (runs + shapes - 1) / shapes * shapes;
}

bool TimedLoad::is_over(size_t rounds) {
  double spent = 0;
  for (const Lane& lane : lanes_) spent += lane.series.wall_ms() / static_cast<double>(lanes_.size());
  if (plan_.seconds) return spent >= *plan_.seconds * 1000;
  if (spent < std::min(next_look_ms_, kLongestMs) || rounds < kFewestRounds) return false;
  // Each look is a chance to stop by luck, so they grow rarer.
  next_look_ms_ = 1.5 * spent;
  bool all_are_stable = true;
  for (Lane& lane : lanes_) {
    lane.level.is_stable = lane.series.is_stable();
    all_are_stable &= *lane.level.is_stable || !lane.subject->is_alive();
  }
  return all_are_stable || spent >= kLongestMs;
}

void TimedLoad::take_turns() {
  double turn_ms = lanes_.size() > 1 ? kTurnMs : kLoneTurnMs;
  if (plan_.seconds) turn_ms = std::min(turn_ms, *plan_.seconds * 1000);
  uint64_t rounds = kMostRounds;
  for (const Lane& lane : lanes_) {
    turn_ms = std::max(turn_ms, lane.typical_ms * static_cast<double>(fewest_runs(lane)) / load_.concurrency);
    rounds = std::clamp<uint64_t>(plan_.runs.value_or(0) / fewest_runs(lane), 1, rounds);
  }
  const auto is_alive = [](const Lane& lane) { return lane.subject->is_alive(); };
  const auto is_done = [&](size_t round) {
    return std::ranges::none_of(lanes_, is_alive) || (plan_.runs ? round == rounds : is_over(round));
  };
  Scheduler::take_turns(lanes_.size(), is_done, [&](size_t index, size_t round) {
    Lane& lane = lanes_[index];
    status_ = counted(lane.series.runs(), "run") + (plan_.runs ? " of " + count_text(*plan_.runs) : "");
    measure::Burst burst{.milliseconds = turn_ms};
    if (load_.concurrency > 1 || lane.typical_ms < kSlowRunMs) burst.lead_in = static_cast<uint64_t>(load_.concurrency);
    if (plan_.runs) {
      const uint64_t shapes = lane.own().loaded.shape_sets.size();
      burst.runs = (round + 1 == rounds ? *plan_.runs : *plan_.runs / shapes * (round + 1) / rounds * shapes) -
                   lane.series.runs();
    }
    if (const auto runs = ask(lane, burst)) lane.series.add(*runs);
  });
}

void TimedLoad::open_loop(Lane& lane) {
  constexpr double kEnoughArrivals = 1000;
  const double usual_ms = std::clamp(1000 * kEnoughArrivals / *load_.rate, kSteadyMs, kLongestMs);
  status_ = "serving arrivals";
  const double start = os::monotonic_ms();
  const auto runs = ask(lane, {.runs = plan_.runs.value_or(0),
                               .milliseconds = plan_.seconds ? *plan_.seconds * 1000 : usual_ms,
                               .rate = load_.rate,
                               .seed = plan_.seed});
  if (runs) lane.series.add(*runs);
  lane.steady = {start + (kSteadyMs / 2), os::monotonic_ms()};
}

/// Turns have pauses between them, so a GPU is read over a stretch of its own.
void TimedLoad::hold_steady(Lane& lane) {
  const Observations& seen = lane.own().seen;
  const auto accelerates = [](const ProviderAttempt& attempt) {
    return attempt.outcome == Load::Loaded && attempt.choice.id != "cpu";
  };
  if (!lane.subject->is_alive() || lane.subject->process().gpu_looks().empty() ||
      std::ranges::none_of(seen.attempts, accelerates))
    return;
  status_ = "reading the GPU";
  const double start = os::monotonic_ms();
  if (ask(lane, {.milliseconds = kSteadyMs})) lane.steady = {start + (kSteadyMs / 2), os::monotonic_ms()};
}

void TimedLoad::run() {
  std::vector<int> pids{os::own_pid()};
  for (const Lane& lane : lanes_) add_unique(pids, lane.subject->process().pid());
  const host::CpuTimes before = host::read_cpu_times(pids);
  for (Lane& lane : lanes_) {
    status_ = "warming up";
    lane.typical_ms =
        scheduler_.warm_up(lane.subject->process(), lane.part, lane.own().loaded.shape_sets.size(), lane.level);
    if (load_.rate) open_loop(lane);
  }
  if (!load_.rate) take_turns();
  const host::CpuTimes after = host::read_cpu_times(pids);
  for (Lane& lane : lanes_) {
    if (lane.series.runs() == 0) continue;
    if (!load_.rate) hold_steady(lane);
    lane.series.summarise(lane.level);
    host::note_contention(before, after, lane.level);
    if (lane.steady) lane.level.gpus = measure::summarise_gpus(lane.subject->process().gpu_looks(), *lane.steady);
    const auto first = std::ranges::find_if(lanes_, [&](const Lane& other) {
      return other.subject == &subjects_.front() && other.own().model.name == lane.own().model.name;
    });
    if (!load_.rate && first != lanes_.end() && &*first != &lane)
      lane.level.ratio = measure::estimate_ratio(lane.series.typical_ms(), first->series.typical_ms());
    lane.own().bench->levels.push_back(lane.level);
  }
}

std::vector<double> TimedLoad::pass_times(const TimedSubject& subject) const {
  std::optional<std::vector<double>> times;
  for (const Lane& lane : lanes_) {
    if (lane.subject != &subject) continue;
    const std::vector<double>& own = lane.series.typical_ms();
    if (!times) times.emplace(own.size());
    times->resize(std::min(times->size(), own.size()));
    for (size_t i = 0; i < times->size(); ++i) (*times)[i] += own[i] * lane.own().model.runs_in_a_pass;
  }
  return times.value_or(std::vector<double>{});
}

std::optional<Estimate> TimedLoad::pass_ratio(const TimedSubject& subject) const {
  const TimedSubject& first = subjects_.front();
  if (load_.rate || &subject == &first || !first.pipeline) return std::nullopt;
  return measure::estimate_ratio(pass_times(subject), pass_times(first));
}

}  // namespace whereran::client::inline timing
