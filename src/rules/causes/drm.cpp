// AMD, Intel and Vulkan, which reach their GPUs through the kernel's render nodes.

#include "rules/causes/diagnosis.hpp"

namespace whereran::rules::inline causes {
namespace {

bool has_render_node(const Circumstances& facts, std::string_view vendor) {
  return std::ranges::any_of(facts.setup.devices.nodes, [&](const DeviceNode& node) {
    return node.file.is(DeviceKind::Wsl) ||
           (node.file.is(DeviceKind::Render) && (node.vendor.empty() || node.vendor == vendor));
  });
}

/// For AMD or Intel.
Finding no_node(const Circumstances& facts, std::string_view vendor, std::string_view node) {
  if (facts.is_in_container()) return container_has_no_gpu(facts, vendor);
  const auto [title, module] = vendor == "amd" ? std::pair("AMD", "amdgpu") : std::pair("Intel", "i915");
  if (!has_gpu(facts.machine, vendor)) {
    return {.code = Code::DriverMissing,
            .message = fmt("this machine has no {} GPU", title),
            .help = "use a machine that has one, or another provider" + facts.to_accept_the_cpu()};
  }
  return {.code = Code::DriverMissing,
          .message = fmt("there is an {} GPU, but no {}: the kernel's driver is not loaded", title, node),
          .help = fmt("`sudo modprobe {}`. If that fails, the kernel or its firmware is too old for this GPU", module)};
}

/// None of the drivers whose library has one of `marks` in its name is installed, whole and visible.
std::optional<Finding> driver_fault(const Circumstances& facts, const std::string& api, Strings marks, Finding absent) {
  // Mesa installs its driver for WSL everywhere.
  if (facts.has_device(DeviceKind::Wsl)) marks.emplace_back("dzn");
  const InstalledDriver* candidate = nullptr;
  for (const InstalledDriver& driver : facts.setup.drivers) {
    const std::string name = driver.library.substr(driver.library.rfind('/') + 1);
    if (driver.api != api || std::ranges::none_of(marks, [&](const auto& mark) { return name.contains(mark); }))
      continue;
    if (!driver.is_hidden && driver.broken_by.empty()) return std::nullopt;
    if (candidate == nullptr || driver.broken_by.empty()) candidate = &driver;
  }
  if (candidate == nullptr) return absent;
  if (!candidate->broken_by.empty()) {
    absent.code = Code::LibraryMissing;
    absent.message = fmt("the GPU's driver is registered, but {} does not load", candidate->broken_by);
    absent.evidence = {{"registered in", candidate->registration}};
    if (!candidate->library.ends_with(candidate->broken_by) && !is_driver_library(candidate->broken_by)) {
      absent.help = fmt("install the package that has {}, which the driver needs", candidate->broken_by);
    }
    return absent;
  }
  Finding finding{.code = Code::DevicesHidden,
                  .message = "an environment variable hides the GPU's driver",
                  .evidence = {{"hidden", candidate->registration}}};
  Strings names;
  for (const auto& [name, value] : facts.machine.variables) {
    if (!name.starts_with(api == "vulkan" ? "VK_" : "OCL_") || name == "VK_ADD_DRIVER_FILES") continue;
    names.push_back(name);
    finding.evidence.push_back({"variable", fmt("{}={}", name, value)});
  }
  finding.help = fmt("`unset {}`", join(names, " "));
  return finding;
}

Finding no_driver(const std::string& what, const std::string& help) {
  return {.code = Code::DriverMissing, .message = what + " is not installed", .help = help};
}

std::optional<Finding> vulkan_fault_of(const Circumstances& facts, std::string_view vendor) {
  if (vendor == "nvidia") {
    if (facts.is_in_container() && !facts.has_device(DeviceKind::NvidiaControl) && !facts.has_device(DeviceKind::Wsl))
      return container_has_no_gpu(facts, vendor);
    if (auto closed = access_fault(facts, {DeviceKind::NvidiaControl, DeviceKind::NvidiaGpu})) return closed;
    auto fault = driver_fault(
        facts, "vulkan", {std::ranges::contains(facts.machine.gpus, "nouveau", &Gpu::driver) ? "nouveau" : "nvidia"},
        no_driver("NVIDIA's Vulkan driver",
                  "install the graphics libraries of NVIDIA's driver, which its headless packages leave out"));
    return fault && fault->code != Code::DevicesHidden && lacks_capability(facts, "graphics")
               ? missing_capability(facts, "graphics")
               : fault;
  }
  if (!has_render_node(facts, vendor)) return no_node(facts, vendor, "render node");
  if (auto closed = access_fault(facts, {DeviceKind::Render}, vendor)) return closed;
  const Finding absent =
      no_driver("the GPU's Vulkan driver", "`apt install mesa-vulkan-drivers`, or your distribution's equivalent");
  return driver_fault(facts, "vulkan", vendor == "amd" ? Strings{"radeon", "amdvlk"} : Strings{"intel"}, absent);
}

}  // namespace

std::optional<Finding> amd_fault(const Circumstances& facts) {
  if (!facts.has_device(DeviceKind::Wsl)) {
    if (!facts.has_device(DeviceKind::AmdCompute)) return no_node(facts, "amd", "/dev/kfd");
    if (!has_render_node(facts, "amd")) return no_node(facts, "amd", "render node");
  }
  if (auto closed = access_fault(facts, {DeviceKind::AmdCompute, DeviceKind::Render}, "amd")) return closed;
  // HIP reads CUDA's variable where its own is not set.
  return hidden_by_variable(
      facts,
      {"ROCR_VISIBLE_DEVICES", facts.variable("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES"});
}

std::optional<Finding> amd_architecture_fault(const Circumstances& facts, const SuspectProvider& suspect) {
  const Strings& code = suspect.setup.amd_code;
  Strings own = facts.setup.devices.amd_architectures;
  const Version stand_in = parse_version(facts.variable("HSA_OVERRIDE_GFX_VERSION").value_or(""));
  if (stand_in.size() == 3 && !own.empty()) own = {fmt("gfx{}{:x}{:x}", stand_in[0], stand_in[1], stand_in[2])};
  if (code.empty() || own.empty() || std::ranges::any_of(own, [&](const auto& name) { return has(code, name); }))
    return std::nullopt;
  const std::string nearest = amd_stand_in(facts.setup.devices.amd_architectures[0]);
  const bool is_new = !nearest.empty() && parse_version(nearest) != stand_in;
  // The test of one node uses no rocBLAS, so it may pass.
  return Finding{.code = Code::GpuArchUnsupported,
                 .severity = suspect.works ? Severity::Warning : Severity::Error,
                 .message = fmt("this ROCm's rocBLAS has no code for {}", join(own)),
                 .evidence = {{"has code for", join(code)}},
                 .help = fmt("{}use a release of ROCm that lists this GPU",
                             is_new ? fmt("`export HSA_OVERRIDE_GFX_VERSION={}`, or ", nearest) : "")};
}

std::optional<Finding> intel_fault(const Circumstances& facts, const SuspectProvider& suspect) {
  const std::string device = suspect.attempt.choice.named_device();
  if (device.contains("GPU")) {
    if (!has_render_node(facts, "intel")) return no_node(facts, "intel", "render node");
    if (auto closed = access_fault(facts, {DeviceKind::Render}, "intel")) return closed;
    if (auto fault = driver_fault(facts, "opencl", {"igdrcl"},
                                  no_driver("Intel's OpenCL driver, on which OpenVINO's GPU device runs,",
                                            "`apt install intel-opencl-icd`, or your distribution's equivalent"))) {
      return fault;
    }
    const auto mask = facts.variable("ZE_AFFINITY_MASK");
    if (!mask || mask->empty() || mask->starts_with('0')) return std::nullopt;
    return Finding{.code = Code::DevicesHidden,
                   .message = fmt("ZE_AFFINITY_MASK={} may select none of the GPUs here", *mask),
                   .help = "`unset ZE_AFFINITY_MASK`"};
  }
  if (!device.contains("NPU")) return std::nullopt;
  if (!facts.has_device(DeviceKind::Npu)) {
    if (!facts.is_in_container())
      return no_driver("the NPU's kernel driver", "`sudo modprobe intel_vpu`, on a machine that has an NPU");
    return Finding{.code = Code::ContainerNoGpu,
                   .message = "this container was started with no NPU",
                   .help = "start it with `--device /dev/accel`"};
  }
  return access_fault(facts, {DeviceKind::Npu});
}

std::optional<Finding> vulkan_fault(const Circumstances& facts) {
  std::optional<Finding> first;
  for (const std::string_view vendor : {"nvidia", "amd", "intel"}) {
    if (!has_gpu(facts.machine, vendor)) continue;
    const auto fault = vulkan_fault_of(facts, vendor);
    // One GPU in good order is enough, and then the cause is not here.
    if (!fault) return std::nullopt;
    if (!first) first = fault;
  }
  return first;
}

}  // namespace whereran::rules::inline causes
