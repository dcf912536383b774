#pragma once

#include <functional>

#include "evidence/evidence.hpp"

namespace whereran {

/// Checks a model in a worker process, and returns what it found, however it ended. No process and no temporary file
/// is left. Throws InputError if the worker refuses the request.
SessionEvidence collect_check(const CheckRequest& request, const std::function<void(Step)>& on_step);

}  // namespace whereran
