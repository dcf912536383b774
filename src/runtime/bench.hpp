#pragma once

#include "runtime/contender.hpp"

namespace whereran {

struct BenchPlan {
  std::vector<int> concurrencies{1};
  /// With any of these, the loops are open.
  std::vector<double> rates;
  /// For each model under each load. With neither, it runs until it is stable.
  std::optional<uint64_t> runs;
  std::optional<double> seconds;
  std::optional<int> cold_starts;
  std::optional<double> price_per_hour;
  uint64_t seed = 0;
};

/// Times the subjects side by side, and adds the figures to their sessions and pipelines. Throws InputError if a set of
/// shapes does not fit its model.
void run_benches(const std::vector<Subject>& subjects, const BenchPlan& plan, Evidence& evidence,
                 const std::function<void(const std::string&)>& on_progress);

}  // namespace whereran
