#include "measure/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace whereran {

double percentile(std::vector<double> samples, double percent) {
  std::ranges::sort(samples);
  const auto rank = static_cast<size_t>(std::ceil(percent * static_cast<double>(samples.size()) / 100));
  return samples.at(std::clamp<size_t>(rank, 1, samples.size()) - 1);
}

}  // namespace whereran
