#include "client/timing/scheduler.hpp"

#include <numeric>
#include <random>

#include "measure/statistics/statistics.hpp"

namespace whereran::client::inline timing {

std::vector<double> milliseconds_of(const measure::BurstResult& runs) {
  std::vector<double> times;
  for (const uint64_t nanoseconds : runs.nanoseconds) times.push_back(static_cast<double>(nanoseconds) / 1e6);
  return times;
}

std::optional<measure::BurstResult> Scheduler::run(SessionProcess& process, size_t part, const measure::Burst& burst) {
  if (last_ != nullptr && last_ != &process) last_->pause();
  last_ = &process;
  return process.ask({.part = part, .burst = burst}).transform([](protocol::Reply reply) {
    return std::move(reply.runs);
  });
}

double Scheduler::warm_up(SessionProcess& process, size_t part, size_t shapes, Level& level) {
  constexpr double kShortestWarmUpMs = 200;
  constexpr double kLongestWarmUpMs = 3000;
  std::vector<double> cycles;
  for (double spent = 0; spent < kLongestWarmUpMs && !(level.warm_up_runs && spent >= kShortestWarmUpMs);) {
    const auto runs = run(process, part, {.concurrency = level.concurrency, .milliseconds = kShortestWarmUpMs / 4});
    if (!runs) return 0;
    for (size_t i = 0; i < runs->nanoseconds.size(); ++i)
      (i % shapes == 0 ? cycles.emplace_back() : cycles.back()) += static_cast<double>(runs->nanoseconds[i]) / 1e6;
    spent += runs->wall_ms;
    level.discarded_runs += runs->nanoseconds.size();
    level.warm_up_runs = measure::warm_up_length(cycles).transform([&](size_t count) { return count * shapes; });
  }
  return measure::percentile({cycles.begin() + (std::ssize(cycles) / 2), cycles.end()}, 50) /
         static_cast<double>(shapes);
}

void Scheduler::take_turns(size_t count, const std::function<bool(size_t round)>& is_over,
                           const std::function<void(size_t lane, size_t round)>& take_turn) {
  std::vector<size_t> order(count);
  std::ranges::iota(order, size_t{0});
  std::mt19937_64 random;
  for (size_t round = 0; !is_over(round); ++round) {
    // Each order is followed by its reverse, which cancels a steady drift.
    round % 2 == 0 ? std::shuffle(order.begin(), order.end(), random) : std::reverse(order.begin(), order.end());
    for (const size_t lane : order) take_turn(lane, round);
  }
}

}  // namespace whereran::client::inline timing
