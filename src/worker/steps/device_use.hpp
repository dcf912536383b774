#pragma once

#include "host/process_facts.hpp"
#include "worker/tested_model.hpp"

namespace whereran::worker::inline steps {

/// While the application's sessions are alive, and before any other exists. Call it once in a process: it opens every
/// device.
DeviceUse observe_devices(const TestedModel& tested, const std::vector<LogLine>& log, const host::GpuTimes& before);

/// See DevicesTask. It sends each answer as it comes.
void ask_devices(const Strings& libraries);

}  // namespace whereran::worker::inline steps
