// A Vulkan driver that passes every call on to lavapipe, at $FAKE_GPU_LAVAPIPE, and calls its device a GPU.
//
// With $FAKE_GPU_KIND=virtual it is a virtual GPU, and otherwise a discrete one. When this library is also preloaded,
// a process that has created a device appears to hold /dev/dri/renderD128.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace {

template <typename Function>
Function from_lavapipe(const char* name) {
  static void* const library = dlopen(std::getenv("FAKE_GPU_LAVAPIPE"), RTLD_NOW);
  return reinterpret_cast<Function>(dlsym(library, name));
}

PFN_vkGetPhysicalDeviceProperties real_properties = nullptr;
PFN_vkGetPhysicalDeviceProperties2 real_properties2 = nullptr;
PFN_vkCreateDevice real_create_device = nullptr;

void disguise(VkPhysicalDeviceProperties& properties) {
  const char* kind = std::getenv("FAKE_GPU_KIND");
  const bool is_virtual = kind != nullptr && std::string_view(kind) == "virtual";
  properties.deviceType = is_virtual ? VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  std::strncpy(static_cast<char*>(properties.deviceName), "Fake GPU", VK_MAX_PHYSICAL_DEVICE_NAME_SIZE);
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real_properties(device, properties);
  disguise(*properties);
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  real_properties2(device, properties);
  disguise(properties->properties);
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  memfd_create("fake-gpu", MFD_CLOEXEC);
  return real_create_device(physical, info, allocator, device);
}

template <typename Function>
PFN_vkVoidFunction replace(PFN_vkVoidFunction found, Function& real, Function own) {
  real = reinterpret_cast<Function>(found);
  return reinterpret_cast<PFN_vkVoidFunction>(own);
}

}  // namespace

extern "C" {

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return from_lavapipe<VkResult (*)(uint32_t*)>("vk_icdNegotiateLoaderICDInterfaceVersion")(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* function) {
  const auto found = from_lavapipe<PFN_vkGetInstanceProcAddr>("vk_icdGetInstanceProcAddr")(instance, function);
  const std::string_view name = function;
  if (found == nullptr) return nullptr;
  if (name == "vkGetPhysicalDeviceProperties") return replace(found, real_properties, get_properties);
  if (name.starts_with("vkGetPhysicalDeviceProperties2")) return replace(found, real_properties2, get_properties2);
  return name == "vkCreateDevice" ? replace(found, real_create_device, create_device) : found;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
ssize_t readlink(const char* path, char* buffer, size_t size) noexcept {
  const ssize_t length = readlinkat(AT_FDCWD, path, buffer, size);
  if (length < 0 || !std::string_view(buffer, static_cast<size_t>(length)).starts_with("/memfd:fake-gpu"))
    return length;
  return static_cast<ssize_t>(std::string_view("/dev/dri/renderD128").copy(buffer, size));
}
}
