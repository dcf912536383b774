#include "evidence/watch.hpp"

namespace whereran::inline evidence {

std::vector<double> bucket_bounds(int parts) {
  std::vector<double> bounds;
  int64_t low = 0;
  for (int64_t unit = 1; unit < 10'000'000; unit *= 10) {
    for (const int64_t step : {10, 15, 20, 30, 50, 75}) {
      const int64_t high = unit * step;
      for (int part = 1; part <= parts; ++part)
        bounds.push_back(static_cast<double>((low * parts) + ((high - low) * part)) / (1000 * parts));
      low = high;
    }
  }
  bounds.push_back(365.0 * 24 * 3'600'000);
  return bounds;
}

}  // namespace whereran::inline evidence
