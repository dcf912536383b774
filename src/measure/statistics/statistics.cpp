#include "measure/statistics/statistics.hpp"

#include <cmath>

namespace whereran::measure::inline statistics {
namespace {

constexpr double kRisk = 0.01;
constexpr double kNormalQuantile = 2.576;

size_t rank_of(double percent, size_t count) {
  return std::clamp<size_t>(static_cast<size_t>(std::ceil(percent * static_cast<double>(count) / 100)), 1, count);
}

struct Ranks {
  size_t low;
  size_t high;
};

/// The number of samples below a quantile is binomial. The upper tail gets half of the risk, or up to all of it where
/// even the largest sample needs more, and the lower tail gets the rest.
std::optional<Ranks> bounding_ranks(size_t count, double quantile) {
  const auto n = static_cast<double>(count);
  const auto chance_of = [&](size_t below) {
    const auto k = static_cast<double>(below);
    return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) + (k * std::log(quantile)) +
                    ((n - k) * std::log1p(-quantile)));
  };
  const double reach = 20 + (8 * std::sqrt(n * quantile * (1 - quantile)));
  Ranks ranks{static_cast<size_t>(std::max(0.0, (n * quantile) - reach)),
              static_cast<size_t>(std::min(n, (n * quantile) + reach))};
  double risk = chance_of(ranks.high);
  while (ranks.high > 1 && risk + chance_of(ranks.high - 1) <= kRisk / 2) risk += chance_of(--ranks.high);
  while (ranks.low < ranks.high && risk + chance_of(ranks.low) <= kRisk) risk += chance_of(ranks.low++);
  return ranks.low == 0 || risk > kRisk ? std::nullopt : std::optional(ranks);
}

/// How many independent samples would tell as much of the share that lies below `value`, by the method of batch means.
size_t effective_count(std::span<const double> samples, double value) {
  constexpr size_t kBatches = 20;
  constexpr size_t kShortestBatch = 5;
  // Student's t for 19 degrees of freedom over the normal quantile, squared: the variance is itself an estimate.
  constexpr double kDoubt = 1.23;
  const size_t length = samples.size() / kBatches;
  if (length < kShortestBatch) return samples.size();
  double sum = 0;
  double squares = 0;
  for (size_t batch = 0; batch < kBatches; ++batch) {
    const auto below =
        std::ranges::count_if(samples.subspan(batch * length, length), [&](double x) { return x <= value; });
    const double share = static_cast<double>(below) / static_cast<double>(length);
    sum += share;
    squares += share * share;
  }
  const double mean = sum / kBatches;
  const double variance = kDoubt * (squares - (sum * mean)) / (kBatches - 1);
  const auto all = static_cast<double>(samples.size());
  return static_cast<size_t>(variance > 1e-12 ? std::min(all, kBatches * mean * (1 - mean) / variance) : all);
}

}  // namespace

double percentile(std::vector<double> samples, double percent) {
  const auto place = samples.begin() + static_cast<ptrdiff_t>(rank_of(percent, samples.size()) - 1);
  std::ranges::nth_element(samples, place);
  return *place;
}

Estimate estimate_percentile(std::span<const double> in_order, std::span<const double> sorted, double percent) {
  const size_t count = sorted.size();
  Estimate estimate{.value = sorted[rank_of(percent, count) - 1]};
  const double quantile = percent / 100;
  if (!bounding_ranks(count, quantile)) return estimate;
  size_t effective = std::max<size_t>(effective_count(in_order, estimate.value), 1);
  while (!bounding_ranks(effective, quantile)) ++effective;
  const Ranks ranks = *bounding_ranks(effective, quantile);
  estimate.low = sorted[(ranks.low - 1) * count / effective];
  estimate.high = sorted[(((ranks.high * count) + effective - 1) / effective) - 1];
  estimate.is_supported = true;
  return estimate;
}

Estimate estimate_median(const std::vector<double>& in_order) {
  std::vector<double> sorted = in_order;
  std::ranges::sort(sorted);
  return estimate_percentile(in_order, sorted, 50);
}

std::vector<double> stretch_medians(std::span<const double> samples, size_t most) {
  const size_t count = std::min(most, samples.size());
  std::vector<double> medians;
  for (size_t i = 0; i < count; ++i) {
    const auto at = [&](size_t stretch) {
      return samples.begin() + static_cast<ptrdiff_t>(stretch * samples.size() / count);
    };
    medians.push_back(percentile({at(i), at(i + 1)}, 50));
  }
  return medians;
}

std::optional<size_t> warm_up_length(std::span<const double> samples) {
  constexpr size_t kStretches = 40;
  // A start that is this near the rest is no warm-up, however quiet the rest is.
  constexpr double kNegligible = 0.02;
  const std::vector<double> medians = stretch_medians(samples, kStretches);
  if (medians.size() < 4) return std::nullopt;
  size_t best = 0;
  double least = INFINITY;
  for (size_t cut = 0; cut <= medians.size() * 3 / 4 && cut + 2 <= medians.size(); ++cut) {
    const std::span rest = std::span(medians).subspan(cut);
    const auto size = static_cast<double>(rest.size());
    double mean = 0;
    for (const double median : rest) mean += median / size;
    double squares = size * std::pow(kNegligible * mean, 2);
    for (const double median : rest) squares += std::pow(median - mean, 2);
    if (squares / size / size < least) std::tie(best, least) = std::pair(cut, squares / size / size);
  }
  return best * 2 <= medians.size() ? std::optional(best * samples.size() / medians.size()) : std::nullopt;
}

std::optional<double> drift_of(const std::vector<double>& medians) {
  const auto n = static_cast<double>(medians.size());
  double rises = 0;
  for (size_t i = 0; i < medians.size(); ++i) {
    for (size_t j = i + 1; j < medians.size(); ++j)
      rises += medians[j] == medians[i] ? 0 : std::copysign(1, medians[j] - medians[i]);
  }
  if (std::abs(rises) - 1 <= kNormalQuantile * std::sqrt(n * (n - 1) * ((2 * n) + 5) / 18)) return std::nullopt;
  const auto third = std::ssize(medians) / 3;
  return (percentile({medians.end() - third, medians.end()}, 50) /
          percentile({medians.begin(), medians.begin() + third}, 50)) -
         1;
}

}  // namespace whereran::measure::inline statistics
