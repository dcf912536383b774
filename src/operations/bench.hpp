#pragma once

#include "client/timing/bench.hpp"
#include "operations/operation.hpp"

namespace whereran::operations {

struct BenchOptions {
  /// For every model. Its own model is not used.
  config::SessionOptions session;
  config::Allowances allowances;
  Strings models;
  /// Further orders of providers, to time side by side.
  std::vector<std::vector<ProviderChoice>> rivals;
  /// Values to cycle through together, in place of the session's own for those names.
  std::map<std::string, std::vector<Dims>> shapes;
  std::map<std::string, std::vector<int64_t>> dims;
  client::BenchPlan plan;
  /// Of a diffusion pipeline's UNet, for one picture.
  std::optional<int> steps;
};

/// How fast is each model, cold and warm, and what does it cost?
Result<rules::Report> bench(const BenchOptions& options, const os::Context& context);

}  // namespace whereran::operations
