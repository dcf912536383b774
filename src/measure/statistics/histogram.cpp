#include "measure/statistics/histogram.hpp"

#include <bit>
#include <cmath>

namespace whereran::measure::inline statistics {

void Histogram::add(uint64_t nanoseconds) {
  constexpr int kBitsKept = 8;
  const uint64_t step = uint64_t{1} << std::max(0, std::bit_width(nanoseconds) - kBitsKept);
  ++counts_[(nanoseconds & ~(step - 1)) + (step / 2)];
  ++count_;
  total_ += nanoseconds;
}

void Histogram::add(const Histogram& other) {
  for (const auto& [value, count] : other.counts_) counts_[value] += count;
  count_ += other.count_;
  total_ += other.total_;
}

std::optional<double> Histogram::percentile_ms(double percent) const {
  const auto rank = static_cast<uint64_t>(std::ceil(percent * static_cast<double>(count_) / 100));
  uint64_t passed = 0;
  for (const auto& [value, count] : counts_) {
    passed += count;
    if (passed >= rank) return static_cast<double>(value) / 1e6;
  }
  return std::nullopt;
}

std::vector<Bucket> Histogram::buckets() const {
  const std::vector<double> bounds = bucket_bounds();
  std::vector<Bucket> buckets;
  for (const auto& [value, count] : counts_) {
    const double bound = *std::lower_bound(bounds.begin(), bounds.end() - 1, static_cast<double>(value) / 1e6);
    if (buckets.empty() || buckets.back().up_to_ms != bound) buckets.push_back({bound});
    buckets.back().runs += count;
  }
  return buckets;
}

}  // namespace whereran::measure::inline statistics
