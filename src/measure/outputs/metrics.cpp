#include "measure/outputs/metrics.hpp"

#include <cmath>

#include "measure/outputs/outputs.hpp"

namespace whereran::measure::inline outputs {
namespace {

std::pair<uint64_t, uint64_t> nans_and_infinities(const model::Tensor& tensor) {
  std::pair<uint64_t, uint64_t> counts;
  const size_t size = model::is_numeric_float(tensor.type) ? tensor.size() : 0;
  for (size_t i = 0; i < size; ++i) {
    const double value = tensor.get(i);
    counts.first += std::isnan(value) ? 1 : 0;
    counts.second += std::isinf(value) ? 1 : 0;
  }
  return counts;
}

void add_errors(const model::Tensor& actual, const model::Tensor& reference, OutputMetrics& metrics) {
  // Wide enough for the square of any double.
  long double count = 0;
  long double largest = 0;
  long double errors = 0;
  long double error_squares = 0;
  long double actual_squares = 0;
  long double reference_squares = 0;
  long double products = 0;
  const size_t size = reference.size();
  for (size_t i = 0; i < size; ++i) {
    const long double got = actual.get(i);
    const long double wanted = reference.get(i);
    if (!std::isfinite(got) || !std::isfinite(wanted)) continue;
    const long double error = std::abs(got - wanted);
    ++count;
    largest = std::max(largest, error);
    errors += error;
    error_squares += error * error;
    actual_squares += got * got;
    reference_squares += wanted * wanted;
    products += got * wanted;
  }
  if (count == 0) return;
  metrics.max_absolute_error = static_cast<double>(largest);
  metrics.mean_absolute_error = static_cast<double>(errors / count);
  if (reference_squares > 0) metrics.relative_error = static_cast<double>(std::sqrt(error_squares / reference_squares));
  if (reference_squares > 0 && actual_squares > 0)
    metrics.cosine =
        std::clamp(static_cast<double>(products / std::sqrt(actual_squares * reference_squares)), -1.0, 1.0);
}

/// Of equal values the first comes first, and NaN last.
std::vector<size_t> largest_in_row(const model::Tensor& tensor, size_t start, size_t length, size_t count) {
  std::vector<std::pair<double, size_t>> row;
  for (size_t i = 0; i < length; ++i) {
    const double value = tensor.get(start + i);
    row.emplace_back(std::isnan(value) ? INFINITY : -value, i);
  }
  std::ranges::partial_sort(row, row.begin() + static_cast<ptrdiff_t>(count));
  std::vector<size_t> places;
  for (size_t i = 0; i < count; ++i) places.push_back(row[i].second);
  return places;
}

void add_agreement(const model::Tensor& actual, const model::Tensor& reference, int top_k, OutputMetrics& metrics) {
  const size_t size = reference.size();
  const auto length = static_cast<size_t>(reference.dims.empty() ? 0 : reference.dims.back());
  if (length < 2 || size == 0 || !is_floating(reference.type)) return;
  const size_t count = std::min(static_cast<size_t>(top_k), length - 1);
  double firsts = 0;
  double shared = 0;
  for (size_t start = 0; start < size; start += length) {
    const auto got = largest_in_row(actual, start, length, count);
    const auto wanted = largest_in_row(reference, start, length, count);
    firsts += got[0] == wanted[0] ? 1 : 0;
    shared += static_cast<double>(std::ranges::count_if(got, [&](size_t place) { return has(wanted, place); }));
  }
  const double rows = static_cast<double>(size) / static_cast<double>(length);
  metrics.top_k = static_cast<int>(count);
  metrics.top_1_agreement = firsts / rows;
  metrics.top_k_agreement = shared / rows / static_cast<double>(count);
}

}  // namespace

OutputMetrics measure_output(const model::Tensor& actual, const model::Tensor& reference, const Criterion& criterion,
                             int top_k) {
  OutputMetrics metrics{.name = reference.name, .shape = actual.dims, .reference_shape = reference.dims};
  std::tie(metrics.nans, metrics.infinities) = nans_and_infinities(actual);
  std::tie(metrics.reference_nans, metrics.reference_infinities) = nans_and_infinities(reference);
  if (actual.dims != reference.dims || !model::is_numeric(actual.type) || !model::is_numeric(reference.type))
    return metrics;
  add_errors(actual, reference, metrics);
  add_agreement(actual, reference, top_k, metrics);
  metrics.smallest_tolerance = smallest_tolerance(actual, reference, criterion);
  return metrics;
}

}  // namespace whereran::measure::inline outputs
