#pragma once

#include "evidence/evidence.hpp"
#include "runtime/supervisor.hpp"

namespace whereran {

/// Runs the model in a worker. If that goes wrong, or the request is doctor's, it then looks at what lies below the
/// providers. Throws InputError if the worker refuses the request.
SessionEvidence collect_session(const CheckRequest& request, const Machine& machine, const StepListener& on_step);

}  // namespace whereran
