#include "runtime/device_use.hpp"

#include "catalog/messages.hpp"
#include "host/gpu_drivers.hpp"

namespace whereran {

DeviceUse observe_devices(const Workshop& shop, const std::vector<LogLine>& log, const EngineTimes& before) {
  // These come first, because asking Vulkan for its adapters opens every device.
  DeviceUse use{.open_nodes = open_device_nodes(),
                .contexts = active_contexts(),
                .engines = engines_used(before, read_engine_times()),
                .vulkan_selected = vulkan_adapters_selected(shop.printed()),
                .software_threads = software_renderer_threads()};
  if (use.vulkan_selected.empty() || !std::ranges::all_of(use.vulkan_selected, is_software_adapter_name)) {
    use.vulkan_adapters = vulkan_adapters();
  }
  use.openvino_device = named_device_of(shop.accelerators());
  for (const LogLine& line : log) {
    if (const auto device = between(line.message, "Choosing Device: ", ""))
      use.openvino_device = trim(device->substr(0, device->find(" ,")));
    use.openvino_fell_back |= line.message.contains("Falling back to OV CPU");
  }
  return use;
}

}  // namespace whereran
