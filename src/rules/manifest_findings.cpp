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

bool hides_all(const std::string& value) {
  return value.starts_with('-') || is_one_of(lower(value), {"", "none", "void"});
}

bool is_count(const std::string& amount) { return parse_integer(amount) > 0 || contains_any(amount, {"$", "{{"}); }

/// How it gets a GPU of the vendor that its image is for. Empty if it does not.
std::string gpu_of(const Workload& workload) {
  const bool may_be_nvidias = !contains_any(workload.words, {"rocm", "migraphx"});
  const bool may_be_others = !contains_any(workload.words, {"cuda", "tensorrt"});
  const auto suits = [&](std::string_view name) { return name.starts_with("nvidia") ? may_be_nvidias : may_be_others; };
  for (const auto& [name, amount] : workload.limits) {
    const bool is_consistent = !workload.requests.contains(name) || workload.requests.at(name) == amount;
    if (is_gpu_resource(name) && is_count(amount) && is_consistent && suits(name)) return fmt("{}: {}", name, amount);
  }
  if (workload.has_claims) return "a resource claim";
  for (const Workload::Reservation& reservation : workload.reservations) {
    if (has(reservation.capabilities, "gpu") && !reservation.is_for_none && may_be_nvidias) return "a reservation";
  }
  for (const auto& device : workload.devices) {
    if (device == "/dev/dxg" || ((device.contains(".com/gpu=") || device.starts_with("/dev/dri")) && suits(device)))
      return "the device " + device;
  }
  const auto visible = workload.variables.find("NVIDIA_VISIBLE_DEVICES");
  const bool sees_some = visible == workload.variables.end() ? !workload.is_kubernetes : !hides_all(visible->second);
  return workload.runtime.starts_with("nvidia") && sees_some ? "the nvidia runtime" : "";
}

enum class Want : uint8_t { None, Perhaps, Surely };

/// An image's name is only a hint, because jobs that need no GPU share images with those that do.
Want want_of(const Workload& workload) {
  const bool tries = !workload.limits.empty() || !workload.requests.empty() || !workload.reservations.empty() ||
                     workload.words.contains("gate") || has_device(workload, "/dev/nvidia") ||
                     has_device(workload, "/dev/kfd") || has_device(workload, "/dev/dri") ||
                     (!workload.is_kubernetes && workload.runtime.starts_with("nvidia"));
  if (tries) return Want::Surely;
  Want need = workload.words.empty() ? Want::None : Want::Perhaps;
  for (const auto& [name, value] : workload.variables) {
    if (name.ends_with("_VISIBLE_DEVICES") && hides_all(value)) return Want::None;
    if (name.ends_with("_VISIBLE_DEVICES") || name.starts_with("NVIDIA_")) need = Want::Surely;
  }
  return need;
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
    finding.message =
        is_gpu_resource(name)
            ? fmt("its limit {}: {} must be a whole number above 0, equal to any request, and of its image's vendor",
                  name, amount)
            : fmt("{} is not the name of a GPU that whereran knows of", name);
    // A cluster may rename its GPUs.
    if (!is_gpu_resource(name) && name.contains('/') && !nearest(lower(name), {"nvidia.com/gpu", "amd.com/gpu"}) &&
        name.substr(0, name.find('/')).contains('.'))
      finding.severity = Severity::Warning;
  }
  if (!workload.reservations.empty()) {
    finding.message = workload.reservations[0].is_for_none
                          ? "it reserves 0 GPUs"
                          : "its reservation lacks the capability gpu, or is of another vendor than its image";
    if (!is_amd) finding.help = "give the reservation `capabilities: [gpu]` and a count above 0";
  }
  if (has_device(workload, "/dev/nvidia"))
    finding.message = "it has NVIDIA's device nodes, which do not bring the driver's libraries";
  if (has_device(workload, "/dev/kfd")) finding.message = "it has /dev/kfd, and ROCm also needs /dev/dri";
  return finding;
}

Findings findings_for(const Workload& workload, Want want) {
  const bool has_gpu = !gpu_of(workload).empty();
  if (!has_gpu && want == Want::None) return {};
  Findings findings =
      variable_findings(workload.variables, workload.is_kubernetes ? "`env: [{{name: {0}, value: \"{1}\"}}]`"
                                                                   : "`environment: {{{0}: \"{1}\"}}`");
  if (!has_gpu) findings.insert(findings.begin(), no_gpu(workload));
  if (!has_gpu && want == Want::Perhaps) findings[0].severity = Severity::Warning;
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
  // An exporter of metrics has a GPU, and runs no model.
  const auto serves = [](const Workload& one) { return !one.words.contains("dcgm"); };
  const bool is_any_served =
      std::ranges::any_of(manifest.workloads, [&](const Workload& one) { return serves(one) && !gpu_of(one).empty(); });
  Want most = Want::None;
  for (const Workload& workload : manifest.workloads)
    most = std::max(most, serves(workload) ? want_of(workload) : Want::None);
  for (const Workload& workload : manifest.workloads) {
    const std::string gpu = gpu_of(workload);
    report.image->workloads.push_back({workload.name, gpu.empty() ? std::nullopt : std::optional(gpu)});
    // If nothing in the file gets a GPU, the likeliest must have been meant to.
    for (Finding& finding :
         findings_for(workload, !is_any_served && want_of(workload) == most ? Want::Surely : want_of(workload))) {
      finding.message = fmt("{}: {}", workload.name, finding.message);
      finding.evidence.push_back({"at", fmt("{}:{}", manifest.target, workload.line)});
      report.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace whereran
