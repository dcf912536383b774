#include "hook/gpu_contexts.hpp"

#include <link.h>

#include "os/dynamic_library.hpp"

namespace whereran::hook {
namespace {

/// HIP mirrors CUDA's driver API under its own prefix, apart from the name of the device count.
struct ContextApi {
  std::string_view library;
  std::string_view prefix;
  const char* count;
  /// What the major and minor version are multiplied by.
  int major_unit;
  int minor_unit;
};

constexpr ContextApi kCuda{"libcuda.so", "cu", "cuDeviceGetCount", 1000, 10};
constexpr ContextApi kHip{"libamdhip64.so", "hip", "hipGetDeviceCount", 10'000'000, 100'000};

std::string loaded_library(std::string_view prefix) {
  std::pair<std::string_view, std::string> search{prefix, ""};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(data);
    const std::string_view path = object->dlpi_name;
    if (path.substr(path.rfind('/') + 1).starts_with(wanted)) found = path;
    return found.empty() ? 0 : 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

}  // namespace

std::vector<Context> active_contexts(std::string_view api) {
  const ContextApi& names = api == "hip" ? kHip : kCuda;
  const os::DynamicLibrary driver(loaded_library(names.library), os::Loading::IfLoaded);
  const std::string prefix(names.prefix);
  int count = 0;
  int version = 0;
  if (!driver.succeeds(names.count, &count) || !driver.succeeds(prefix + "DriverGetVersion", &version)) return {};
  const std::string version_text =
      std::to_string(version / names.major_unit) + "." + std::to_string(version % names.major_unit / names.minor_unit);
  std::vector<Context> contexts;
  for (int index = 0; index < count; ++index) {
    int device = 0;
    int active = 0;
    unsigned flags = 0;
    if (driver.succeeds(prefix + "DeviceGet", &device, index) &&
        driver.succeeds(prefix + "DevicePrimaryCtxGetState", device, &flags, &active) && active != 0) {
      contexts.push_back({driver.device_name(prefix + "DeviceGetName", device), index, driver.path(), version_text});
    }
  }
  return contexts;
}

}  // namespace whereran::hook
