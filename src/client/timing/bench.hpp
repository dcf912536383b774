#pragma once

#include "client/timing/timed_subject.hpp"

namespace whereran::client::inline timing {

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
  /// With any tokens in it, `runs` and `seconds` are about its rounds, and no load is timed.
  GenerationPlan generation;
};

/// Times the subjects side by side, and returns the evidence with the figures. Throws InputError if a set of shapes
/// does not fit its model.
Evidence run_benches(const std::vector<Subject>& asked, const BenchPlan& plan, const Evidence& checked,
                     const os::Context& context);

/// Loads every candidate's models into one process, which proves that they fit, and measures what their budgets ask
/// about. That process has ended when this returns.
Evidence try_budgets(const Evidence& checked, const os::Context& context);

}  // namespace whereran::client::inline timing
