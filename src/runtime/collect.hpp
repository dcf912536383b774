#pragma once

#include "evidence/evidence.hpp"
#include "runtime/supervisor.hpp"

namespace whereran {

/// Whether something happened that a library, a driver or a device could explain.
bool went_wrong(const SessionEvidence& evidence, const Machine& machine);

/// A trial of a fix starts the providers, and so uses their devices.
enum class Trials : uint8_t { Allowed, Forbidden };

/// What lies below the session's providers. `runtime` is the path of the library that was loaded.
Setup collect_setup(const SessionEvidence& evidence, const std::string& runtime, Trials trials);

/// Runs the model in a worker. If that goes wrong, or the request is doctor's, it then looks at what lies below the
/// providers. Throws InputError if the worker refuses the request.
SessionEvidence collect_session(const CheckRequest& request, const Machine& machine, const StepListener& on_step);

}  // namespace whereran
