#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline diff {

struct DiffPolicy {
  /// A regression is an error, and what cannot be compared makes the status 3.
  bool fails = false;
  /// How far the later median may lie above the earlier p95.
  double slowdown = 0.25;
};

/// A report of the command "diff". It has no sessions, and a finding for each regression.
Report compare_reports(const Report& before, const Report& after, const DiffPolicy& policy);

}  // namespace whereran::rules::inline diff
