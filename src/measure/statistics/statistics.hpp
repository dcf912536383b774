#pragma once

#include <span>
#include <vector>

#include "evidence/bench.hpp"

namespace whereran::measure::inline statistics {

/// The nearest-rank percentile, which is always one of the samples. `samples` must not be empty.
double percentile(std::vector<double> samples, double percent);

/// The same, between two of the samples that hold the true one with 99% confidence, whatever the distribution.
/// `in_order` has the samples as they were taken: where neighbours are alike they count for fewer, and the interval
/// widens.
Estimate estimate_percentile(std::span<const double> in_order, std::span<const double> sorted, double percent);
Estimate estimate_median(const std::vector<double>& in_order);

/// The medians of up to `most` stretches of equal length, in order.
std::vector<double> stretch_medians(std::span<const double> samples, size_t most);

/// How many of the first samples belong to a warm-up, by the MSER rule. Nothing if that is more than half of them, so
/// that it may not be over.
std::optional<size_t> warm_up_length(std::span<const double> samples);

/// The last third's median over the first's, less 1, if Mann and Kendall's test finds a trend at 99% confidence.
std::optional<double> drift_of(const std::vector<double>& medians);

}  // namespace whereran::measure::inline statistics
