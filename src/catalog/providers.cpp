#include "catalog/providers.hpp"

#include <array>

namespace whereran {
namespace {

// clang-format off
constexpr std::array kProviders{
  Provider{"cuda", "CUDAExecutionProvider", "", Entry::Cuda, "", "libonnxruntime_providers_cuda.so",
           Proof::CudaContext, Style::Kernels, "nvidia", "onnxruntime-gpu", 1, ""},
  Provider{"tensorrt", "TensorrtExecutionProvider", "trt", Entry::TensorRt, "", "libonnxruntime_providers_tensorrt.so",
           Proof::CudaContext, Style::Compiles, "nvidia", "onnxruntime-gpu", 0, ""},
  Provider{"tensorrt-rtx", "NvTensorRTRTXExecutionProvider", "trt-rtx", Entry::ByName, "NvTensorRtRtx",
           "libonnxruntime_providers_nv_tensorrt_rtx.so", Proof::CudaContext, Style::Compiles, "nvidia", "", 0, ""},
  Provider{"migraphx", "MIGraphXExecutionProvider", "", Entry::MiGraphX, "MIGraphX",
           "libonnxruntime_providers_migraphx.so", Proof::HipContext, Style::Compiles, "amd", "", 2, ""},
  Provider{"rocm", "ROCMExecutionProvider", "", Entry::Rocm, "", "libonnxruntime_providers_rocm.so",
           Proof::HipContext, Style::Kernels, "amd", "", 3, ""},
  Provider{"openvino", "OpenVINOExecutionProvider", "", Entry::OpenVino, "", "libonnxruntime_providers_openvino.so",
           Proof::OpenVinoDevice, Style::Compiles, "intel", "onnxruntime-openvino", 4, "device_type=GPU"},
  Provider{"webgpu", "WebGpuExecutionProvider", "", Entry::ByName, "WebGPU", "",
           Proof::VulkanAdapter, Style::Kernels, "", "onnxruntime-ep-webgpu", 5, ""},
  Provider{"xnnpack", "XnnpackExecutionProvider", "", Entry::ByName, "XNNPACK", "",
           Proof::IsCpu, Style::Kernels, "", "", 0, ""},
  Provider{"onednn", "DnnlExecutionProvider", "", Entry::Dnnl, "", "libonnxruntime_providers_dnnl.so",
           Proof::IsCpu, Style::Compiles, "", "", 0, ""},
  Provider{"directml", "DmlExecutionProvider", "", Entry::NotOnLinux, "", "",
           Proof::EngineTime, Style::Compiles, "", "", 0, ""},
  Provider{"coreml", "CoreMLExecutionProvider", "", Entry::NotOnLinux, "", "",
           Proof::EngineTime, Style::Compiles, "", "", 0, ""},
  Provider{"qnn", "QNNExecutionProvider", "", Entry::NotOnLinux, "", "",
           Proof::EngineTime, Style::Compiles, "", "", 0, ""},
  Provider{"cpu", "CPUExecutionProvider", "", Entry::Cpu, "", "", Proof::IsCpu, Style::Kernels, "", "", 0, ""},
};
// clang-format on

std::string short_name(std::string_view name) { return replace_all(lower(trim(name)), "executionprovider", ""); }

std::string comparable(std::string_view name) {
  std::string text = short_name(name);
  std::erase_if(text, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return text;
}

const Provider* by_id(std::string_view id) {
  const auto* found = std::ranges::find(kProviders, id, &Provider::id);
  return found == kProviders.end() ? nullptr : found;
}

}  // namespace

std::span<const Provider> providers() { return kProviders; }

const Provider* find_provider(std::string_view name) {
  const std::string wanted = comparable(name);
  for (const Provider& provider : kProviders) {
    Strings names = split(provider.aliases, ' ');
    names.emplace_back(provider.id);
    names.emplace_back(provider.ort_name);
    if (std::ranges::any_of(names, [&](const auto& known) { return comparable(known) == wanted; })) return &provider;
  }
  return nullptr;
}

std::string provider_id(std::string_view name) {
  const Provider* provider = find_provider(name);
  return provider != nullptr ? std::string(provider->id) : short_name(name);
}

std::string plugin_id(std::string_view file_name) {
  const std::string name = comparable(file_name);
  // The longer name wins: tensorrt-rtx over tensorrt.
  std::string_view best;
  for (const Provider& provider : kProviders) {
    if (provider.id != kCpu && name.contains(comparable(provider.id)) && provider.id.size() > best.size())
      best = provider.id;
  }
  if (best.empty())
    best = between(file_name, file_name.contains("providers_") ? "providers_" : "lib", ".so").value_or(file_name);
  return provider_id(best);
}

std::string pci_vendor_name(const std::string& id) {
  for (const auto& [known, name] : {std::pair{"10de", "nvidia"}, {"1002", "amd"}, {"8086", "intel"}}) {
    if (id == known) return name;
  }
  return id;
}

bool runs_on_cpu(std::string_view id) {
  const Provider* provider = by_id(id);
  return provider != nullptr && provider->proof == Proof::IsCpu;
}

bool compiles(std::string_view id) {
  const Provider* provider = by_id(id);
  return provider != nullptr && provider->style == Style::Compiles;
}

bool may_prefer_nhwc(std::string_view id, const std::map<std::string, std::string>& options) {
  const auto option = [&](const char* key) { return options.contains(key) ? lower(options.at(key)) : ""; };
  if (id == "cuda") return is_one_of(option("prefer_nhwc"), {"1", "true"});
  if (id == "webgpu") return option("preferredLayout") != "nchw";
  return id == "xnnpack" || by_id(id) == nullptr;
}

Strings known_option_keys(std::string_view id) {
  if (id != "webgpu") return {};
  // From the strings of ORT 1.31.1.
  return split(
      "adapterIndex dawnBackendType dawnProcTable defaultBufferCacheMode deviceId enableGraphCapture enableInt64 "
      "enableMatmulFp32Accumulation enablePIXCapture enableRobustness forceCpuNodeNames kvCacheQuantizationBits "
      "maxNumPendingDispatches maxStorageBufferBindingSize maxStorageBuffersPerShaderStage "
      "multiRotaryCacheConcatOffset powerPreference preferredLayout preserveDevice queryResolveBufferCacheMode "
      "sessionBufferPoolGenerations storageBufferCacheMode uniformBufferCacheMode validationMode webgpuDevice "
      "webgpuInstance",
      ' ');
}

std::string_view int64_option(std::string_view id) { return id == "webgpu" ? "enableInt64" : ""; }

std::string_view cache_option(std::string_view id) {
  if (id == "tensorrt") return "trt_engine_cache_path";
  if (id == "migraphx") return "migraphx_model_cache_dir";
  return id == "openvino" ? "cache_dir" : "";
}

bool is_cache_file(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         is_one_of(name.substr(dot), {".engine", ".profile", ".timing", ".blob", ".cl_cache", ".mxr"});
}

std::string_view profile_prefix(std::string_view id) {
  if (id == "tensorrt-rtx") return "nv_profile_";
  return id == "tensorrt" ? "trt_profile_" : "";
}

bool affects_build(std::string_view id, std::string_view key) {
  if (id == "tensorrt") {
    return contains_any(key, {"fp16", "bf16", "int8", "fp32", "dla_", "sparsity", "hw_compatible", "types_to_exclude",
                              "min_subgraph", "cache_prefix", "weight_stripped", "optimization_level", "workspace_size",
                              "tactic_sources", "auxiliary_streams"});
  }
  if (id == "migraphx") return key.ends_with("_enable");
  if (id == "openvino") return is_one_of(key, {"device_type", "precision", "reshape_input", "enable_qdq_optimizer"});
  return is_one_of(key, {"prefer_nhwc", "preferredLayout", "enableInt64", "forceCpuNodeNames"});
}

bool uses_cuda_memory(std::string_view id) { return id == "cuda" || id == "tensorrt"; }

bool is_graph_capture_key(std::string_view key) {
  return contains_any(key, {"enableGraphCapture", "enable_cuda_graph", "enable_hip_graph", "trt_cuda_graph_enable"});
}

}  // namespace whereran
