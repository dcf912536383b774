#pragma once

#include "operations/operation.hpp"
#include "rules/diff/changes.hpp"

namespace whereran::operations {

struct ReportOptions {
  std::string path;
  config::Allowances allowances;
  /// Runs this release's rules on the saved evidence.
  bool rejudge = false;
};

Result<rules::Report> load_report(const ReportOptions& options);

struct DiffOptions {
  std::string before;
  std::string after;
  config::Allowances allowances;
  rules::DiffPolicy policy;
};

/// What changed between two saved reports?
Result<rules::Report> diff(const DiffOptions& options);

}  // namespace whereran::operations
