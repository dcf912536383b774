#pragma once

#include "operations/operation.hpp"
#include "operations/targets.hpp"

namespace whereran::operations {

struct CheckOptions {
  config::SessionOptions session;
  config::Allowances allowances;
  /// Warm runs. Without it, as many as fit in about a second. With 0, the providers run nothing.
  std::optional<int> runs;
  /// Gives CUDA's placement with no GPU, for each of these compute capabilities.
  bool predict = false;
  std::vector<int> sms;
  /// Also notes patterns that ORT could have fused.
  bool notes_fusion = false;
};

/// What those options ask to be checked: one target, or one for each compute capability. Throws InputError.
std::vector<Target> targets_of(const CheckOptions& options);

/// Where does a model run, why, and at what cost?
Result<rules::Report> check(const CheckOptions& options, const os::Context& context);

}  // namespace whereran::operations
