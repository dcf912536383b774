#pragma once

#include "operations/operation.hpp"
#include "operations/targets.hpp"

namespace whereran::operations {

struct CheckOptions {
  config::SessionOptions session;
  config::Allowances allowances;
  /// Warm runs. Without it, as many as fit in about a second.
  std::optional<int> runs;
  /// Gives CUDA's placement with no GPU, for one of compute capability `sm`.
  bool predict = false;
  std::optional<int> sm;
  /// Also notes patterns that ORT could have fused.
  bool notes_fusion = false;
};

/// What those options ask to be checked. Throws InputError.
Target target_of(const CheckOptions& options);

/// Where does a model run, why, and at what cost?
Result<rules::Report> check(const CheckOptions& options, const os::Context& context);

}  // namespace whereran::operations
