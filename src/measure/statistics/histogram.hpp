#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "evidence/watch.hpp"

namespace whereran::measure::inline statistics {

/// Any number of durations, each kept to within 0.4%, in at most a few thousand counters.
class Histogram {
 public:
  void add(uint64_t nanoseconds);
  void add(const Histogram& other);

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] double total_ms() const { return static_cast<double>(total_) / 1e6; }

  /// By nearest rank, as percentile() is. Nothing if it is empty.
  [[nodiscard]] std::optional<double> percentile_ms(double percent) const;
  [[nodiscard]] std::vector<Bucket> buckets() const;

 private:
  /// By the middle of each counter's range.
  std::map<uint64_t, uint64_t> counts_;
  uint64_t count_ = 0;
  uint64_t total_ = 0;
};

}  // namespace whereran::measure::inline statistics
