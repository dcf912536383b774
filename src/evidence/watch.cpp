#include "evidence/watch.hpp"

namespace whereran {

std::vector<double> bucket_bounds() {
  std::vector<double> bounds;
  for (int64_t unit = 1; unit < 10'000'000; unit *= 10) {
    for (const int64_t step : {10, 15, 20, 30, 50, 75}) bounds.push_back(static_cast<double>(unit * step) / 1000);
  }
  bounds.push_back(365.0 * 24 * 3'600'000);
  return bounds;
}

}  // namespace whereran
