#include "host/gpu_drivers.hpp"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "hook/gpu_contexts.hpp"
#include "host/process_facts.hpp"
#include "os/dynamic_library.hpp"
#include "os/file.hpp"

namespace whereran::host {
namespace {

/// With CUdevice_attribute's numbers for the compute capability.
void add_place_and_kind(DriverContext& context) {
  const os::DynamicLibrary driver(context.library, os::Loading::IfLoaded);
  const std::string prefix = context.api == "hip" ? "hip" : "cu";
  int device = 0;
  if (!driver.succeeds(prefix + "DeviceGet", &device, context.index)) return;
  std::array<char, 64> address{};
  if (driver.succeeds(prefix + "DeviceGetPCIBusId", address.data(), static_cast<int>(address.size() - 1), device))
    context.pci_address = lower(address.data());
  int major = 0;
  int minor = 0;
  if (driver.succeeds("cuDeviceGetAttribute", &major, 75, device) &&
      driver.succeeds("cuDeviceGetAttribute", &minor, 76, device))
    context.sm = (10 * major) + minor;
}

}  // namespace

std::vector<DriverContext> active_contexts() {
  std::vector<DriverContext> contexts;
  for (const char* api : {"cuda", "hip"}) {
    for (const auto& [device, index, library, version] : hook::active_contexts(api))
      add_place_and_kind(contexts.emplace_back(api, device, index, os::real_path(library).value_or(library), version));
  }
  return contexts;
}

std::vector<Adapter> vulkan_adapters() {
  const os::DynamicLibrary loader(mapped_library("libvulkan.so").value_or(""), os::Loading::IfLoaded);
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(loader.symbol("vkCreateInstance"));
  const auto list = reinterpret_cast<PFN_vkEnumeratePhysicalDevices>(loader.symbol("vkEnumeratePhysicalDevices"));
  const auto describe =
      reinterpret_cast<PFN_vkGetPhysicalDeviceProperties>(loader.symbol("vkGetPhysicalDeviceProperties"));
  if (create == nullptr || list == nullptr || describe == nullptr) return {};

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  // It is never destroyed, so that no driver tears down what it shares with the provider's instance.
  VkInstance instance = nullptr;
  if (create(&info, nullptr, &instance) != VK_SUCCESS) return {};
  std::array<VkPhysicalDevice, 64> devices{};
  auto count = static_cast<uint32_t>(devices.size());
  if (list(instance, &count, devices.data()) != VK_SUCCESS) count = 0;
  std::vector<Adapter> adapters;
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties{};
    describe(devices.at(i), &properties);
    Adapter adapter{.name = static_cast<const char*>(properties.deviceName)};
    // A virtual GPU may be backed by the host's software renderer, so it stays unknown.
    if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) adapter.kind = AdapterKind::Software;
    if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ||
        properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) {
      adapter.kind = AdapterKind::Hardware;
    }
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

Strings vulkan_adapters_selected(std::string_view printed) {
  Strings names;
  for (const auto& line : split(printed, '\n')) {
    for (const std::string_view closing : {"\" with driver", "\" using driver"}) {
      if (const auto name = between(line, "Using \"", closing)) add_unique(names, std::string(*name));
    }
  }
  return names;
}

Strings without_loader_lines(std::string_view printed) {
  Strings lines;
  for (const auto& line : split(printed, '\n')) {
    const std::string_view label = std::string_view(line).substr(0, line.find(':'));
    const bool is_debug = line.starts_with("[Vulkan Loader]") || label.ends_with("DRIVER") || label.ends_with("LAYER");
    if (!is_debug && !trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

}  // namespace whereran::host
