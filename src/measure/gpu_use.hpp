#pragma once

#include "evidence/bench.hpp"

namespace whereran {

/// On the monotonic clock.
struct Window {
  double from_ms = 0;
  double to_ms = 0;
};

/// A GpuUse for each GPU that was seen. Memory is the peak up to the end of `steady`, and the rest is the mean within
/// it.
std::vector<GpuUse> summarise_gpus(const std::vector<GpuLoad>& looks, Window steady);

}  // namespace whereran
