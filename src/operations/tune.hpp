#pragma once

#include "operations/operation.hpp"
#include "tuning/search/search.hpp"

namespace whereran::operations {

struct TuneOptions {
  config::SessionOptions session;
  config::Allowances allowances;
  tuning::SearchPlan plan;
  /// The user has a [[model]] for it already, so the report gives only the keys to change.
  bool has_config = false;
};

/// Which settings are best on this machine?
Result<rules::Report> tune(const TuneOptions& options, const os::Context& context);

}  // namespace whereran::operations
