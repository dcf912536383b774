#include "measure/statistics/series.hpp"

#include <numeric>

#include "measure/statistics/statistics.hpp"

namespace whereran::measure::inline statistics {
namespace {

constexpr size_t kMostSamples = 2'000'000;
constexpr size_t kStretches = 20;

Latency latency_of(const std::vector<double>& samples) {
  if (samples.empty()) return {};
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  Latency latency{.runs = samples.size(),
                  .min_ms = sorted.front(),
                  .mean_ms = std::reduce(sorted.begin(), sorted.end()) / static_cast<double>(sorted.size()),
                  .max_ms = sorted.back(),
                  .p50_ms = estimate_percentile(samples, sorted, 50),
                  .p90_ms = estimate_percentile(samples, sorted, 90),
                  .p95_ms = estimate_percentile(samples, sorted, 95),
                  .p99_ms = estimate_percentile(samples, sorted, 99)};
  auto start = sorted.begin();
  for (const double bound : bucket_bounds()) {
    const auto end = std::upper_bound(start, sorted.end(), bound);
    if (end != start) latency.buckets.push_back({bound, static_cast<uint64_t>(end - start)});
    start = end;
  }
  return latency;
}

bool is_within(const Estimate& estimate, double share) {
  return estimate.is_supported && *estimate.high - *estimate.low <= 2 * share * estimate.value;
}

}  // namespace

void Series::add(const BurstResult& round) {
  std::vector<std::vector<double>> by_shape(feedings_.size());
  for (size_t i = 0; i < round.nanoseconds.size(); ++i) {
    const size_t shape = i % feedings_.size();
    const double milliseconds = by_shape[shape].emplace_back(static_cast<double>(round.nanoseconds[i]) / 1e6);
    items_ += feedings_[shape].items;
    total_ms_ += milliseconds;
    min_ms_ = std::min(min_ms_, milliseconds);
    max_ms_ = std::max(max_ms_, milliseconds);
    if (stride_ > 1 && random_() % stride_ != 0) continue;
    samples_.push_back(milliseconds);
    shapes_.push_back(static_cast<uint16_t>(shape));
  }
  for (; samples_.size() > kMostSamples; stride_ *= 2) {
    size_t kept = 0;
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (random_() % 2 == 0) continue;
      samples_[kept] = samples_[i];
      shapes_[kept++] = shapes_[i];
    }
    samples_.resize(kept);
    shapes_.resize(kept);
  }
  double& typical = typical_ms_.emplace_back();
  if (round.nanoseconds.size() >= feedings_.size()) {
    for (auto& times : by_shape) typical += percentile(std::move(times), 50) / static_cast<double>(feedings_.size());
  }
  runs_ += round.nanoseconds.size();
  unserved_ += round.unserved;
  wall_ms_ += round.wall_ms;
  span_ms_ += round.span_ms;
  runs_in_span_ += round.runs_in_span;
  cpu_ms_ += round.cpu_ms;
  serving_ms_ += round.serving_ms;
}

std::vector<double> Series::samples_of(size_t shape) const {
  std::vector<double> own;
  for (size_t i = 0; i < samples_.size(); ++i) {
    if (shapes_[i] == shape) own.push_back(samples_[i]);
  }
  return own;
}

bool Series::is_stable() const {
  const Latency all = latency_of(samples_);
  if (feedings_.size() == 1) return is_within(all.p50_ms, 0.02) && is_within(all.p95_ms, 0.1);
  for (size_t shape = 0; shape < feedings_.size(); ++shape) {
    if (!is_within(latency_of(samples_of(shape)).p50_ms, 0.02)) return false;
  }
  return is_within(all.p95_ms, 0.1);
}

void Series::summarise(Level& level) const {
  Latency& latency = level.latency = latency_of(samples_);
  latency.runs = runs_;
  latency.min_ms = min_ms_;
  latency.mean_ms = total_ms_ / static_cast<double>(runs_);
  latency.max_ms = max_ms_;
  for (Bucket& bucket : latency.buckets) bucket.runs *= stride_;
  for (size_t shape = 0; feedings_.size() > 1 && shape < feedings_.size(); ++shape) {
    Latency own = latency_of(samples_of(shape));
    own.runs *= stride_;
    level.by_shape.push_back({feedings_[shape].shapes, std::move(own)});
  }
  level.runs_per_second = 1000 * runs_in_span_ / span_ms_;
  level.items_per_second = level.runs_per_second * static_cast<double>(items_) / static_cast<double>(runs_);
  level.cpu_cores = cpu_ms_ / wall_ms_;
  level.unserved = unserved_;
  if (level.rate) {
    level.busy_share = std::min(1.0, serving_ms_ / wall_ms_ / level.concurrency);
    return;  // A queue makes its own waves.
  }
  const std::vector<double> first_shape = samples_of(0);
  const std::vector<double> medians = stretch_medians(first_shape, kStretches);
  level.drift = drift_of(medians);
  if (first_shape.size() >= 5 * kStretches)
    level.spread = (percentile(medians, 90) - percentile(medians, 10)) / percentile(medians, 50);
}

std::optional<Estimate> estimate_ratio(const std::vector<double>& rounds, const std::vector<double>& baseline) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(rounds.size(), baseline.size()); ++i) {
    if (rounds[i] > 0 && baseline[i] > 0) ratios.push_back(rounds[i] / baseline[i]);
  }
  return ratios.empty() ? std::nullopt : std::optional(estimate_median(ratios));
}

}  // namespace whereran::measure::inline statistics
