#include "worker/steps/device_use.hpp"

#include "catalog/messages.hpp"
#include "host/devices.hpp"
#include "host/gpu_drivers.hpp"
#include "os/file.hpp"
#include "protocol/channel.hpp"

namespace whereran {

DeviceUse observe_devices(const TestedModel& tested, const std::vector<LogLine>& log, const GpuTimes& before) {
  // These come first, because asking Vulkan for its adapters opens every device.
  DeviceUse use{.open_nodes = open_device_nodes(),
                .contexts = active_contexts(),
                .gpu_times = gpu_times_between(before, read_gpu_times()),
                .vulkan_selected = vulkan_adapters_selected(tested.printed()),
                .software_threads = software_renderer_threads()};
  if (use.vulkan_selected.empty() || !std::ranges::all_of(use.vulkan_selected, is_software_adapter_name)) {
    use.vulkan_adapters = vulkan_adapters();
  }
  use.openvino_device = named_device_of(tested.accelerators());
  for (const LogLine& line : log) {
    if (const auto device = between(line.message, "Choosing Device: ", ""))
      use.openvino_device = trim(device->substr(0, device->find(" ,")));
    use.openvino_fell_back |= line.message.contains("Falling back to OV CPU");
  }
  return use;
}

void ask_devices(const Strings& libraries) {
  channel::send_step(Step::Diagnosing);
  DeviceFacts facts{.nodes = try_device_nodes()};
  channel::send(facts);
  // cuDNN ends the process if one of its parts is missing, so it comes after the driver.
  for (const auto& library : libraries) {
    if (is_driver_library(base_name(library))) {
      facts.cuda = {.library = library};
      channel::send(facts);
      facts.cuda = ask_cuda(library);
      channel::send(facts);
      if (facts.cuda->status != 0) facts.nvml_status = ask_nvml();
    } else {
      facts.cudnn = ask_cudnn(library);
    }
    channel::send(facts);
  }
}

}  // namespace whereran
