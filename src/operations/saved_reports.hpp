#pragma once

#include "operations/operation.hpp"
#include "rules/diff/changes.hpp"

namespace whereran {

struct ReportOptions {
  std::string path;
  Allowances allowances;
  /// Runs this release's rules on the saved evidence.
  bool rejudge = false;
};

Result<Report> load_report(const ReportOptions& options);

struct DiffOptions {
  std::string before;
  std::string after;
  Allowances allowances;
  DiffPolicy policy;
};

/// What changed between two saved reports?
Result<Report> diff(const DiffOptions& options);

}  // namespace whereran
