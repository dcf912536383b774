#include "rules/image.hpp"

namespace whereran {
namespace {

bool is_gpu_resource(std::string_view name) {
  return is_one_of(name, {"nvidia.com/gpu", "amd.com/gpu"}) || name.starts_with("nvidia.com/gpu.") ||
         name.starts_with("nvidia.com/mig-") || name.starts_with("gpu.intel.com/");
}

bool has_device(const Workload& workload, std::string_view prefix) {
  return std::ranges::any_of(workload.devices, [&](const std::string& device) { return device.starts_with(prefix); });
}

/// How it gets a GPU. Empty if it does not.
std::string gpu_of(const Workload& workload) {
  for (const auto& [name, amount] : workload.limits) {
    if (is_gpu_resource(name) && amount != "0") return fmt("{}: {}", name, amount);
  }
  if (workload.has_claims) return "a resource claim";
  for (const Workload::Reservation& reservation : workload.reservations) {
    if (has(reservation.capabilities, "gpu") && !reservation.is_for_none) return "a reservation";
  }
  for (const auto& device : workload.devices) {
    if (device.contains(".com/gpu=") || device.starts_with("/dev/dri") || device == "/dev/dxg")
      return "the device " + device;
  }
  const bool sees_all = workload.variables.contains("NVIDIA_VISIBLE_DEVICES") &&
                        !is_one_of(workload.variables.at("NVIDIA_VISIBLE_DEVICES"), {"", "none", "void"});
  return workload.runtime.starts_with("nvidia") && (sees_all || !workload.is_kubernetes) ? "the nvidia runtime" : "";
}

bool means_to_use_one(const Workload& workload) {
  const auto is_telling = [](const auto& variable) {
    return variable.first.ends_with("_VISIBLE_DEVICES") || variable.first.starts_with("NVIDIA_");
  };
  return !workload.words.empty() || !workload.limits.empty() || !workload.requests.empty() ||
         !workload.reservations.empty() || has_device(workload, "/dev/nvidia") || has_device(workload, "/dev/kfd") ||
         std::ranges::any_of(workload.variables, is_telling);
}

Finding no_gpu(const Workload& workload) {
  const bool is_amd = contains_any(workload.words, {"rocm", "migraphx"}) || has_device(workload, "/dev/kfd");
  Finding finding{.code = "container-no-gpu",
                  .message = "it asks for no GPU",
                  .help = is_amd ? "give it `devices: [/dev/kfd, /dev/dri]`" : "give it `gpus: all`"};
  if (workload.is_kubernetes)
    finding.help = fmt("give it `resources: {{limits: {{{}.com/gpu: 1}}}}`", is_amd ? "amd" : "nvidia");
  if (!workload.requests.empty())
    finding.message = "it has a GPU under requests, and Kubernetes takes one only under limits";
  for (const auto& [name, amount] : workload.limits) {
    finding.message = is_gpu_resource(name) ? fmt("its limit of {} is 0", name)
                                            : fmt("{} is not the name of a GPU that whereran knows of", name);
    // A cluster may rename its GPUs.
    if (!is_gpu_resource(name) && name.contains('/') && !nearest(lower(name), {"nvidia.com/gpu", "amd.com/gpu"}) &&
        name.substr(0, name.find('/')).contains('.'))
      finding.severity = Severity::Warning;
  }
  if (!workload.reservations.empty()) {
    finding.message =
        workload.reservations[0].is_for_none ? "it reserves 0 GPUs" : "its reservation lacks the capability gpu";
    finding.help = "give the reservation `capabilities: [gpu]` and a count above 0";
  }
  if (has_device(workload, "/dev/nvidia"))
    finding.message = "it has NVIDIA's device nodes, which do not bring the driver's libraries";
  if (has_device(workload, "/dev/kfd")) finding.message = "it has /dev/kfd, and ROCm also needs /dev/dri";
  return finding;
}

Findings findings_for(const Workload& workload, bool is_meant) {
  const bool has_gpu = !gpu_of(workload).empty();
  if (!has_gpu && !is_meant) return {};
  Findings findings =
      variable_findings(workload.variables, workload.is_kubernetes ? "`env: [{{name: {0}, value: \"{1}\"}}]`"
                                                                   : "`environment: {{{0}: \"{1}\"}}`");
  if (!has_gpu) findings.insert(findings.begin(), no_gpu(workload));
  if (gpu_of(workload).starts_with("nvidia.com/") && workload.runtime.empty()) {
    findings.push_back(
        {.code = "container-no-gpu",
         .severity = Severity::Warning,
         .message = "its pod has no runtime class, so it gets the driver only where NVIDIA's runtime is the default",
         .help = "if `kubectl get runtimeclass` lists nvidia, give the pod `runtimeClassName: nvidia`"});
  }
  if (has_gpu && contains_any(workload.words, {"rocm", "migraphx"}) && has_device(workload, "/dev/dri") &&
      !has_device(workload, "/dev/kfd"))
    findings.push_back({.code = "container-no-gpu",
                        .message = "it has /dev/dri, and ROCm also needs /dev/kfd",
                        .help = "give it `devices: [/dev/kfd, /dev/dri]`"});
  for (const Workload::Reservation& reservation : workload.reservations) {
    const Strings& given = reservation.capabilities;
    if (reservation.has_count_and_ids)
      findings.push_back({.code = "container-no-gpu",
                          .message = "its reservation has both count and device_ids, which Compose refuses",
                          .help = "keep one of them"});
    if (has(given, "gpu") && given.size() > 1 && !has(given, "compute") && !has(given, "all"))
      findings.push_back({.code = "container-capabilities",
                          .message = fmt("its capabilities, {}, lack compute", join(given)),
                          .help = "add compute to them, or give only gpu"});
  }
  return findings;
}

}  // namespace

void judge_manifest(const ManifestEvidence& manifest, Report& report) {
  report.image = {.target = manifest.target,
                  .format = manifest.workloads.at(0).is_kubernetes ? "a Kubernetes manifest" : "a Compose file"};
  // If none shows that it is the one, all of them are suspects.
  const bool has_none = std::ranges::none_of(
      manifest.workloads, [](const Workload& one) { return !gpu_of(one).empty() || means_to_use_one(one); });
  for (const Workload& workload : manifest.workloads) {
    const std::string gpu = gpu_of(workload);
    report.image->workloads.push_back({workload.name, gpu.empty() ? std::nullopt : std::optional(gpu)});
    for (Finding& finding : findings_for(workload, has_none || means_to_use_one(workload))) {
      finding.message = fmt("{}: {}", workload.name, finding.message);
      finding.evidence.push_back({"at", fmt("{}:{}", manifest.target, workload.line)});
      report.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace whereran
