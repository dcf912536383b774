#pragma once

#include "evidence/gate.hpp"

namespace whereran::measure::inline statistics {

/// Whether at most 5% of runs are slow, by mixtures of likelihood ratios, which may be asked after every run. However
/// long that goes on, it says Within of a model with more under 1% of the time, and Over of one with fewer under 0.01%.
Decision decide_p95(uint64_t runs, uint64_t slow_runs);

}  // namespace whereran::measure::inline statistics
