#pragma once

#include "operations/operation.hpp"
#include "tuning/search/search.hpp"

namespace whereran {

struct TuneOptions {
  SessionOptions session;
  Allowances allowances;
  SearchPlan plan;
  /// The user has a [[model]] for it already, so the report gives only the keys to change.
  bool has_config = false;
};

/// Which settings are best on this machine?
Result<Report> tune(const TuneOptions& options, const Context& context);

}  // namespace whereran
