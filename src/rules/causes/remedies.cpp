#include "rules/causes/remedies.hpp"

namespace whereran::rules::inline causes {
namespace {

std::string command(Strings words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  for (auto& word : words) word = shell_quote(word);
  return "`" + join(words, " ") + "`";
}

}  // namespace

std::string Installer::pip(std::string_view verb, const Strings& words) const {
  if (packages_.uses_uv) return command({"uv", "pip", std::string(verb), "--python", runtime_.interpreter}, words);
  Strings start{has_pip() ? runtime_.interpreter : "python", "-m", "pip", std::string(verb)};
  if (verb == "uninstall") start.emplace_back("-y");
  return command(start, words);
}

std::string Installer::conda_install(const Strings& requirements) const {
  Strings start{"conda", "install", "-c", "conda-forge"};
  if (!packages_.conda_prefix.empty()) start.insert(start.end(), {"-p", packages_.conda_prefix});
  return command(start, requirements);
}

std::string Installer::build_for_cuda(int major, std::string_view extras) const {
  const CudaRelease* release = cuda_release(major);
  std::string advice = fmt("use an ONNX Runtime built for CUDA {}", major);
  if (prefers_conda()) return advice + ": " + conda_install({"onnxruntime=*=*cuda*", fmt("cuda-version={}", major)});
  if (release == nullptr || !has_pip()) return advice;
  return advice + ": " + pip_install({fmt("onnxruntime-gpu{}{}", extras, release->ort_releases)});
}

std::string prepend_to_library_path(const Machine& machine, const Strings& folders) {
  // An empty entry at the end would add the working folder.
  return fmt("`export LD_LIBRARY_PATH={}{}`", shell_quote(join(folders, ":")),
             option_value(machine.variables, "LD_LIBRARY_PATH").empty() ? "" : ":$LD_LIBRARY_PATH");
}

std::optional<std::string> remove_from_library_path(const Machine& machine, const Strings& folders) {
  Strings entries = split(option_value(machine.variables, "LD_LIBRARY_PATH"), ':');
  if (std::erase_if(entries, [&](const auto& entry) {
        return has(folders, entry.substr(0, entry.find_last_not_of('/') + 1));
      }) == 0)
    return std::nullopt;
  std::erase(entries, "");
  return entries.empty() ? "`unset LD_LIBRARY_PATH`"
                         : fmt("`export LD_LIBRARY_PATH={}`", shell_quote(join(entries, ":")));
}

std::string pass_gpu(ContainerTool tool, std::string_view vendor) {
  if (tool == ContainerTool::Kubernetes) {
    if (vendor == "nvidia")
      return "give the container the limit `nvidia.com/gpu: 1`. If `kubectl get runtimeclass` lists nvidia, also give "
             "the pod `runtimeClassName: nvidia`";
    return fmt("give the container the limit `{}: 1`", vendor == "amd" ? "amd.com/gpu" : "gpu.intel.com/i915");
  }
  if (tool == ContainerTool::Apptainer && vendor != "intel")
    return fmt("start it with `apptainer run {}`", vendor == "amd" ? "--rocm" : "--nv");
  const std::string_view program = tool == ContainerTool::Podman ? "podman" : "docker";
  if (vendor != "nvidia")
    return fmt("start it with `{} run {}--device /dev/dri`", program, vendor == "amd" ? "--device /dev/kfd " : "");
  return fmt("start it with {}. The host needs NVIDIA's driver and its Container Toolkit",
             tool == ContainerTool::Podman ? "`podman run --device nvidia.com/gpu=all`"
                                           : "`docker run --gpus all`, or `gpus: all` in Compose");
}

}  // namespace whereran::rules::inline causes
