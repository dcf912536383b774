#pragma once

#include "host/own_process.hpp"
#include "runtime/workshop.hpp"

namespace whereran {

/// While the application's sessions are alive, and before any other exists. Call it once in a process: it opens every
/// device.
DeviceUse observe_devices(const Workshop& shop, const std::vector<LogLine>& log, const EngineTimes& before);

}  // namespace whereran
