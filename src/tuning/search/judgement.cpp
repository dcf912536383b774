#include "tuning/search/judgement.hpp"

#include "measure/statistics/statistics.hpp"

namespace whereran::tuning::inline search {
namespace {

/// Two processes with the same settings differ by about this much.
constexpr double kLeastGain = 0.03;
constexpr double kLeastSaving = 0.05;
/// What a saving of memory may cost.
constexpr double kMostSlowdown = 1.25;

bool saves_memory(const SideBySide& duel) { return duel.memory_ratio.value_or(1) <= 1 - kLeastSaving; }

}  // namespace

bool is_decided(Goal goal, const std::vector<double>& ratios) {
  constexpr size_t kMostRounds = 60;
  constexpr double kHopeless = 1.5;
  if (ratios.size() >= kMostRounds || (ratios.size() >= 3 && std::ranges::min(ratios) > kHopeless)) return true;
  const Estimate ratio = ratios.empty() ? Estimate{} : measure::estimate_median(ratios);
  const double line = goal == Goal::Memory ? kMostSlowdown : 1 - kLeastGain;
  return ratio.is_supported && (*ratio.high < line || *ratio.low > line);
}

Outcome outcome_of(Goal goal, const SideBySide& duel) {
  const Estimate& time = duel.time_ratio;
  if (goal == Goal::Memory) {
    if (time.value > kMostSlowdown || duel.memory_ratio.value_or(1) >= 1 + kLeastSaving) return Outcome::Worse;
    return saves_memory(duel) ? Outcome::Better : Outcome::Same;
  }
  if (time.value <= 1 - kLeastGain && time.high.value_or(0) < 1) return Outcome::Better;
  return time.value >= 1 + kLeastGain && time.low.value_or(time.value) > 1 ? Outcome::Worse : Outcome::Same;
}

std::string doubt_about(Goal goal, const std::vector<SideBySide>& pairs, const SideBySide& all) {
  const auto wins = [&](const SideBySide& pair) {
    return goal == Goal::Memory ? saves_memory(pair) : pair.time_ratio.value < 1;
  };
  const auto won = std::ranges::count_if(pairs, wins);
  if (won < std::ssize(pairs)) return fmt("it won in {} of {} pairs of fresh processes", won, pairs.size());
  const Estimate& time = all.time_ratio;
  if (goal == Goal::Memory) return time.value > kMostSlowdown ? "it takes over a quarter more time" : "";
  if (!time.is_supported || time.value > 1 - kLeastGain || *time.high > 1 - (kLeastGain / 2))
    return "in fresh processes, its gain was too small to tell from noise";
  // A turn's own p95 misses what is rarer than that in it.
  return goal == Goal::P95 && all.tried.p95_ms > all.given.p95_ms ? "over all of its runs, its p95 was no lower" : "";
}

bool may_be_a_gain(Goal goal, const SideBySide& all) {
  return goal != Goal::Memory && all.time_ratio.value <= 1 - (2 * kLeastGain);
}

}  // namespace whereran::tuning::inline search
