#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evidence/setup.hpp"
#include "host/libraries/libraries.hpp"

namespace whereran::host {

// These four wake GPUs and load their drivers, which can hang or crash. Call them only in a worker.

/// Opens and closes each GPU and NPU device node.
std::vector<DeviceNode> try_device_nodes();

/// Those of AMD's GPUs here, such as gfx1100.
Strings amd_architectures();
CudaAnswer ask_cuda(const std::string& library);
std::optional<CudnnAnswer> ask_cudnn(const std::string& library);
/// Of nvmlInit. Nothing if NVML is not there.
std::optional<int> ask_nvml();

/// The drivers that are registered for `api`, "vulkan" or "opencl", and whether this process would get each.
std::vector<InstalledDriver> installed_drivers(const FileFacts& files, const ProcessPlan& process,
                                               const std::string& api);

}  // namespace whereran::host
