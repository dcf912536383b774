#pragma once

#include "evidence/bench.hpp"

namespace whereran::measure::inline statistics {

/// On the monotonic clock.
struct Window {
  double from_ms = 0;
  double to_ms = 0;
};

/// One GPU's looks, in bounded memory: past 240, every other one is dropped, then and from then on.
class GpuLog {
 public:
  void add(const GpuLoad& look);

  GpuHistory history;

 private:
  std::optional<double> start_ms_;
  uint64_t looks_ = 0;
  uint64_t stride_ = 1;
};

/// A GpuUse for each GPU that was seen. Memory is the peak up to the end of `steady`, and the rest is the mean within
/// it.
std::vector<GpuUse> summarise_gpus(const std::vector<GpuLoad>& looks, Window steady);

}  // namespace whereran::measure::inline statistics
