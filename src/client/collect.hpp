#pragma once

#include "client/worker_process.hpp"

namespace whereran::client {

/// Whether something happened that a library, a driver or a device could explain.
bool went_wrong(const SessionEvidence& evidence, const Machine& machine);

/// A trial of a fix starts the providers, and so uses their devices.
enum class Trials : uint8_t { Allowed, Forbidden };

/// What lies below the session's providers. `runtime` is the path of the library that was loaded.
Setup collect_setup(const SessionEvidence& evidence, const std::string& runtime, Trials trials,
                    const os::Context& context);

/// Checks the model in a worker. If that goes wrong, it then looks at what lies below the providers. Throws InputError
/// if the worker refuses the spec.
SessionEvidence collect_check(const SessionSpec& spec, const CheckPlan& plan, const Machine& machine,
                              const os::Context& context, const StepListener& on_step);

/// The same with a model of one node, in place of the spec's. It always looks below the providers.
SessionEvidence collect_readiness(const SessionSpec& spec, const os::Context& context, const StepListener& on_step);

}  // namespace whereran::client
