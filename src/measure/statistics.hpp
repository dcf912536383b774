#pragma once

#include <vector>

namespace whereran {

/// The nearest-rank percentile, which is always one of the samples. `samples` must not be empty.
double percentile(std::vector<double> samples, double percent);

}  // namespace whereran
