#pragma once

#include "operations/check.hpp"

namespace whereran::operations {

struct FixOptions {
  CheckOptions check;
  /// A file for a model, and a folder for a folder of them.
  std::string out;
  /// Also allows rewrites that change the results by more than rounding.
  bool is_inexact = false;
};

/// Rewrites a model so that more of it stays on the provider. The report's sessions are the checks of the result, or of
/// the model itself if none was written.
Result<rules::Report> fix(const FixOptions& options, const os::Context& context);

}  // namespace whereran::operations
