#include "measure/statistics/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numeric>

#include "evidence/evidence.hpp"
#include "measure/load.hpp"
#include "measure/statistics/gpu_use.hpp"
#include "measure/statistics/sequential.hpp"
#include "measure/statistics/series.hpp"

namespace whereran {
namespace {

using Values = std::vector<double>;
using Draw = std::function<double(std::mt19937_64&)>;

Values draw(size_t count, const Draw& next, uint64_t seed) {
  std::mt19937_64 random(seed);
  Values values(count);
  for (double& value : values) value = next(random);
  return values;
}

Estimate estimate(const Values& values, double percent) {
  Values sorted(values);
  std::sort(sorted.data(), sorted.data() + sorted.size());
  return measure::estimate_percentile(values, sorted, percent);
}

/// The share of trials whose interval misses the true value.
double misses(size_t count, double percent, double truth, const Draw& next, int trials = 1000) {
  double missed = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const Estimate found = estimate(draw(count, next, static_cast<uint64_t>(trial)), percent);
    missed += found.low.value() <= truth && truth <= found.high.value() ? 0 : 1;
  }
  return missed / trials;
}

measure::BurstResult round_of(const Values& milliseconds) {
  measure::BurstResult round{.wall_ms = std::reduce(milliseconds.begin(), milliseconds.end())};
  for (const double time : milliseconds) round.nanoseconds.push_back(static_cast<uint64_t>(time * 1e6));
  round.span_ms = round.wall_ms;
  round.runs_in_span = static_cast<double>(milliseconds.size());
  return round;
}

TEST(Statistics, EachPercentileNeedsItsRuns) {
  for (const auto& [percent, needed] : {std::pair{50, 8U}, {90, 44U}, {95, 90U}, {99, 459U}}) {
    EXPECT_FALSE(estimate(Values(needed - 1, 1), percent).is_supported) << percent;
    EXPECT_TRUE(estimate(Values(needed, 1), percent).is_supported) << percent;
  }
}

TEST(Statistics, TheMediansBoundsAreThoseOfTheSignTest) {
  Values ranks(50);
  std::iota(ranks.begin(), ranks.end(), 1);
  EXPECT_EQ(std::pair(*estimate(ranks, 50).low, *estimate(ranks, 50).high), std::pair(16.0, 35.0));
}

// At a true rate of 1%, 1,000 trials miss more than 21 times once in 1,500.
TEST(Statistics, IntervalsHoldTheTruePercentilesOfKnownDistributions) {
  EXPECT_LE(misses(20, 50, std::log(2), std::exponential_distribution<>()), 0.021);
  EXPECT_LE(misses(90, 95, -std::log(0.05), std::exponential_distribution<>()), 0.021);
  EXPECT_LE(misses(300, 90, std::exp(1.28155), std::lognormal_distribution<>()), 0.021);
  EXPECT_LE(misses(500, 99, 0.99, std::uniform_real_distribution<>()), 0.021);
}

TEST(Statistics, IntervalsAreNoWiderThanTheyNeedBe) {
  const Estimate found = estimate(draw(40'000, std::normal_distribution<>(), 1), 50);
  const double ideal = 2 * 2.576 * 1.2533 / 200;
  EXPECT_NEAR((*found.high - *found.low) / ideal, 1.15, 0.35);
}

TEST(Statistics, IntervalsWidenWhereNeighboursAreAlike) {
  const Draw wandering = [level = 0.0, step = std::normal_distribution<>()](std::mt19937_64& random) mutable {
    return level = (0.95 * level) + step(random);
  };
  // Taken as independent, these would miss half of the time.
  EXPECT_LE(misses(2000, 50, 0, wandering, 300), 0.04);
}

TEST(Statistics, AWarmUpIsFoundWhereThereIsOne) {
  Values times = draw(400, std::normal_distribution<>(10, 0.1), 2);
  EXPECT_EQ(measure::warm_up_length(times), 0U);
  std::fill_n(times.begin(), 60, 30);
  EXPECT_EQ(measure::warm_up_length(times), 60U);
  for (size_t i = 0; i < times.size(); ++i) times[i] = 1000.0 / static_cast<double>(10 + i);
  EXPECT_FALSE(measure::warm_up_length(times));
}

TEST(Statistics, DriftIsATrendAndNotNoise) {
  int alarms = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed)
    alarms += measure::drift_of(draw(20, std::normal_distribution<>(10, 2), seed)) ? 1 : 0;
  EXPECT_LE(alarms, 21);
  Values rising(18);
  std::iota(rising.begin(), rising.end(), 10);
  EXPECT_EQ(measure::drift_of(rising), 1);
}

TEST(Sequential, KeepsItsErrorRatesHoweverLongItIsAsked) {
  const auto ends_in = [](Decision wanted, double slow_share) {
    std::mt19937_64 random(7);
    std::bernoulli_distribution is_slow(slow_share);
    int count = 0;
    for (int trial = 0; trial < 500; ++trial) {
      Decision decision = Decision::Open;
      for (uint64_t runs = 1, slow = 0; runs <= 2000 && decision == Decision::Open; ++runs)
        decision = measure::decide_p95(runs, slow += is_slow(random) ? 1 : 0);
      count += decision == wanted ? 1 : 0;
    }
    return count;
  };
  EXPECT_LE(ends_in(Decision::Within, 0.051), 10);
  EXPECT_LE(ends_in(Decision::Over, 0.049), 1);
  EXPECT_EQ(ends_in(Decision::Within, 0.01), 500);
  EXPECT_GE(ends_in(Decision::Over, 0.12), 499);
}

TEST(Sequential, OneSlowRunOnlyDelaysIt) {
  EXPECT_EQ(std::tuple(measure::decide_p95(109, 0), measure::decide_p95(110, 0)),
            std::tuple(Decision::Open, Decision::Within));
  EXPECT_EQ(std::tuple(measure::decide_p95(1, 1), measure::decide_p95(200, 1)),
            std::tuple(Decision::Open, Decision::Within));
}

TEST(Series, ARatioIsUnmovedByNoiseThatBothSidesShare) {
  const Values moods = draw(40, std::lognormal_distribution<>(0, 0.5), 3);
  Values slower = draw(40, std::normal_distribution<>(1.5, 0.01), 4);
  for (size_t i = 0; i < moods.size(); ++i) slower[i] *= moods[i];
  const Estimate ratio = measure::estimate_ratio(slower, moods).value();
  EXPECT_TRUE(1.48 < *ratio.low && *ratio.low < 1.5 && 1.5 < *ratio.high && *ratio.high < 1.52);
}

TEST(Series, IsStableOnceTheIntervalsAreNarrow) {
  measure::Series series({measure::ShapeSet{}});
  series.add(round_of(draw(100, std::normal_distribution<>(10, 2), 5)));
  EXPECT_FALSE(series.is_stable());
  series.add(round_of(draw(5000, std::normal_distribution<>(10, 2), 6)));
  EXPECT_TRUE(series.is_stable());
}

TEST(Series, PastItsLimitItKeepsAFairSampleOfEveryShape) {
  measure::Series series({{"small", 1}, {"large", 3}});
  measure::BurstResult round = round_of({1, 3});
  while (round.nanoseconds.size() < 1'000'000)
    round.nanoseconds.insert(round.nanoseconds.end(), {1'000'000, 3'000'000});
  for (int i = 0; i < 3; ++i) series.add(round);
  Level level;
  series.summarise(level);
  EXPECT_LE(series.samples().size(), 2'000'000U);
  EXPECT_EQ(std::tuple(level.latency.runs, level.latency.mean_ms, level.items_per_second),
            std::tuple(3'000'000U, 2, 1000));
  EXPECT_NEAR(static_cast<double>(level.by_shape[1].latency.runs), 1.5e6, 1e4);
  EXPECT_EQ(level.by_shape[1].latency.min_ms, 3);
}

TEST(Load, ArrivalsArePoisson) {
  const auto times = measure::arrival_times({.runs = 20'001, .rate = 500});
  Values gaps;
  for (size_t i = 1; i < times.size(); ++i) gaps.push_back(static_cast<double>(times[i] - times[i - 1]) / 1e6);
  EXPECT_NEAR(measure::percentile(gaps, 50), 2 * std::log(2), 0.05);
  EXPECT_NEAR(measure::percentile(gaps, 95), -2 * std::log(0.05), 0.2);
  EXPECT_NEAR(static_cast<double>(measure::arrival_times({.milliseconds = 20'000, .rate = 500}).size()), 10'000, 400);
}

TEST(Load, ThreadsThatTakeTurnsAreNoFasterThanOne) {
  std::mutex device;
  measure::LoadGenerator generator;
  const auto call = [&](size_t /*shape*/) {
    const std::scoped_lock lock(device);
    return usleep(1000) == 0;
  };
  const measure::BurstResult result =
      generator.run({.concurrency = 4, .runs = 100, .lead_in = 4}, 1, call, [] {}).value();
  EXPECT_EQ(result.nanoseconds.size(), 100U);
  EXPECT_LT(result.runs_in_span / result.span_ms, 1.1);
  EXPECT_FALSE(
      generator.run({.concurrency = 3, .milliseconds = 1e6}, 2, [](size_t shape) { return shape == 0; }, [] {}));
}

TEST(GpuUse, MeansAreOfTheSteadyStretchAndMemoryIsThePeak) {
  const auto look = [](double at, double duty_cycle, uint64_t memory) {
    return GpuLoad{.id = "0",
                   .duty_cycle = duty_cycle,
                   .memory_used = memory,
                   .memory_total = 100,
                   .at_ms = at,
                   .process_memory = memory / 2};
  };
  const GpuUse use =
      measure::summarise_gpus({look(1, 0, 80), look(5, 0.5, 40), look(6, 1, 40), look(9, 0, 99)}, {4, 7}).at(0);
  EXPECT_EQ(std::tuple(use.duty_cycle, use.peak_memory_bytes, use.memory_is_device_wide, use.headroom_bytes),
            std::tuple(0.75, 40U, false, 20U));
}

}  // namespace
}  // namespace whereran
