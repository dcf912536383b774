#include "measure/statistics/sequential.hpp"

#include <cmath>

namespace whereran::measure::inline statistics {

Decision decide_p95(uint64_t runs, uint64_t slow_runs) {
  constexpr double kLimit = 0.05;
  const auto odds = [&](std::initializer_list<double> shares) {
    double sum = 0;
    for (const double share : shares) {
      sum += std::exp((static_cast<double>(slow_runs) * std::log(share / kLimit)) +
                      (static_cast<double>(runs - slow_runs) * std::log((1 - share) / (1 - kLimit))));
    }
    return sum / static_cast<double>(shares.size());
  };
  if (odds({0.001, 0.015, 0.035}) >= 100) return Decision::Within;
  return odds({0.07, 0.2, 0.9}) >= 10'000 ? Decision::Over : Decision::Open;
}

}  // namespace whereran::measure::inline statistics
