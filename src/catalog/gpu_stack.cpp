// Every row names its source. "#N" is an issue or pull request of microsoft/onnxruntime.

#include "catalog/gpu_stack.hpp"

namespace whereran::inline catalog {
namespace {

// Drivers: docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html.
// SMs: nvcc's list of targets in each release. ORT: the requirements in its CUDA provider's documentation, and #29032.
constexpr std::array kCudaReleases{
    CudaRelease{11, 450, 35, "<1.19"},
    CudaRelease{12, 525, 50, ">=1.19,<1.27"},
    CudaRelease{13, 580, 75, ">=1.27"},
};

struct SmRow {
  std::string_view stem;
  std::string_view boundary;
  /// From the boundary on, SMs below this are dropped. Before it, SMs from `added_from` up are not yet supported.
  int dropped_below;
  int added_from;
};

// The first row that applies is the one reported, so the oldest boundary that drops an SM comes first.
constexpr std::array kSmLimits{
    SmRow{"libcudnn", "9.11", 75, 0},     // immich-app/immich#23110
    SmRow{"libcudnn", "9.7", 0, 100},     // #23309
    SmRow{"libnvinfer", "8.6", 60, 0},    // NVIDIA/TensorRT#3589
    SmRow{"libnvinfer", "10.0", 70, 0},   // NVIDIA/TensorRT#3826
    SmRow{"libnvinfer", "10.5", 75, 0},   // NVIDIA/TensorRT's CHANGELOG.md
    SmRow{"libnvinfer", "10.8", 0, 100},  // #23309
};

struct Kind {
  /// How its stem starts.
  std::string_view stem;
  std::string_view title;
  /// With {} where the CUDA release goes, if every release has it in the name.
  std::string_view wheel;
  std::string_view conda;
  std::string_view debian;
  std::string_view purpose;
};

// Wheels: the extras of onnxruntime-gpu 1.24 and 1.32. From CUDA 13 on, only cuDNN and TensorRT keep a -cuN suffix.
// clang-format off
constexpr std::array kKinds{
  Kind{"libcudart", "the CUDA runtime", "nvidia-cuda-runtime", "cuda-cudart", "", ""},
  Kind{"libcublas", "cuBLAS", "nvidia-cublas", "libcublas", "", ""},
  Kind{"libcurand", "cuRAND", "nvidia-curand", "libcurand", "", ""},
  Kind{"libcufft", "cuFFT", "nvidia-cufft", "libcufft", "", "Fourier transforms"},
  Kind{"libnvrtc", "NVRTC", "nvidia-cuda-nvrtc", "cuda-nvrtc", "", "kernels that cuDNN compiles as it runs"},
  Kind{"libnvJitLink", "nvJitLink", "nvidia-nvjitlink", "libnvjitlink", "", ""},
  Kind{"libcudnn", "cuDNN", "nvidia-cudnn{}", "cudnn", "", "convolution, pooling and recurrent layers"},
  Kind{"libnvinfer", "TensorRT", "tensorrt{}-libs", "", "", "building engines"},
  Kind{"libnvonnxparser", "TensorRT", "tensorrt{}-libs", "", "", ""},
  Kind{"libtensorrt_rtx", "TensorRT RTX", "", "", "", ""},
  Kind{"libamdhip64", "ROCm", "", "", "", ""},
  Kind{"libmigraphx", "MIGraphX", "", "", "", ""},
  Kind{"libvulkan", "the Vulkan loader", "", "libvulkan-loader", "libvulkan1", "every node"},
  Kind{"libOpenCL", "the OpenCL loader", "", "ocl-icd", "ocl-icd-libopencl1", "OpenVINO's GPU device"},
  Kind{"libze_loader", "the Level Zero loader", "", "level-zero", "libze1", "OpenVINO's NPU device"},
  Kind{"libstdc++", "the C++ library", "", "libstdcxx", "libstdc++6", ""},
  Kind{"libz.", "zlib", "", "libzlib", "zlib1g", "parts of cuDNN"},
};
// clang-format on

// The wheels' own layouts, and ORT's preload_dlls.
constexpr std::array kPythonPlaces{
    Place{"nvidia/*/lib", "pip"},   Place{"tensorrt*_libs", "pip"}, Place{"torch/lib", "torch"},
    Place{"_rocm_sdk*/lib", "pip"}, Place{"openvino/libs", "pip"},
};

// The vendors' installers. /usr/local/nvidia is where GKE mounts the driver.
constexpr std::array kSystemPlaces{
    Place{"usr/lib/wsl/lib", "WSL"},
    Place{"usr/lib/*-linux-gnu/tegra", "Jetson"},
    Place{"usr/lib/*-linux-gnu/nvidia", "the driver"},
    Place{"usr/local/nvidia/lib*", "the driver"},
    Place{"usr/local/cuda*/lib64", "a toolkit"},
    Place{"usr/local/cuda*/targets/*/lib", "a toolkit"},
    Place{"opt/cuda/lib64", "a toolkit"},
    Place{"usr/local/TensorRT*/lib", "a toolkit"},
    Place{"opt/TensorRT*/lib", "a toolkit"},
    Place{"opt/rocm*/lib", "a toolkit"},
    Place{"opt/intel/openvino*/runtime/lib/intel64", "a toolkit"},
    Place{"opt/conda/lib", "conda"},
    Place{"usr/local/lib", "the system"},
};

const Kind& kind_of(std::string_view file_name) {
  static constexpr Kind kUnknown{};
  const auto* found = std::ranges::find_if(kKinds, [&](const Kind& kind) { return file_name.starts_with(kind.stem); });
  return found == kKinds.end() ? kUnknown : *found;
}

LazyLibrary lazy(const std::string& name, Need need) { return {{name}, need, name}; }

// From the strings of cuDNN 9.10 and 9.29, and from tracing their loader: each part is tried by its full version first.
std::vector<LazyLibrary> cudnn_parts(std::string_view stem, const std::string& major, const Version& version,
                                     int cuda_major) {
  std::vector<LazyLibrary> parts;
  const auto add = [&](std::initializer_list<const char*> names, Need need) {
    for (const char* name : names) {
      LazyLibrary& part = parts.emplace_back(lazy(fmt("libcudnn_{}.so.{}", name, major), need));
      if (version.size() < 3 || major == "8") continue;
      const std::string minor = fmt("{}.{}", part.usual_name, version[1]);
      part.names = {fmt("{}.{}", minor, version[2]), minor, part.usual_name};
    }
  };
  if (stem == "libcudnn" && major == "8") add({"ops_infer", "cnn_infer", "adv_infer"}, Need::ToRun);
  if (stem == "libcudnn" && major == "9") add({"graph", "ops", "cnn", "adv"}, Need::ToRun);
  if (stem == "libcudnn_graph" && major == "9") {
    add({"engines_runtime_compiled"}, Need::ToRun);
    // cuDNN's JIT-only packages leave these two out.
    add({"engines_precompiled", "heuristic"}, Need::ForSome);
    if (version >= Version{9, 21}) add({"engines_tensor_ir"}, Need::Spare);
    // It loads the cuBLAS of the CUDA that it was built for, which only a call can tell.
    for (const CudaRelease& release : kCudaReleases)
      parts.push_back(lazy(fmt("libcublasLt.so.{}", release.major), Need::Spare));
    if (cuda_major >= 12) parts.push_back(lazy(fmt("libnvrtc.so.{}", cuda_major), Need::ForSome));
  }
  return parts;
}

}  // namespace

Version parse_version(std::string_view text) {
  Version version;
  for (const auto& part : split(text, '.')) {
    const auto number = parse_integer(part);
    if (!number || *number < 0 || *number > 1'000'000) break;
    version.push_back(*number);
  }
  return version;
}

std::string library_stem(std::string_view file_name) { return std::string(file_name.substr(0, file_name.find(".so"))); }

std::string library_suffix(std::string_view file_name) {
  return std::string(between(file_name, ".so.", "").value_or(""));
}

std::vector<LazyLibrary> lazy_libraries(std::string_view file_name, const Version& version, const Strings& linked,
                                        int cuda_major) {
  const std::string stem = library_stem(file_name);
  const auto links = [&](std::string_view other) { return std::ranges::contains(linked, other, library_stem); };
  if (stem.starts_with("libcudnn") && !version.empty())
    return cudnn_parts(stem, std::to_string(version[0]), version, cuda_major);
  if (stem == "libnvinfer" && version.size() >= 3 && version < Version{10, 13}) {
    // Later releases have one such file for each SM.
    return {lazy(fmt("libnvinfer_builder_resource.so.{}.{}.{}", version[0], version[1], version[2]), Need::ForSome)};
  }
  std::vector<LazyLibrary> libraries;
  if (links("libcudart") && stem.starts_with("libonnxruntime") && !links("libcuda"))
    libraries.push_back(lazy("libcuda.so.1", Need::ToRun));
  // From ORT 1.28: cudnn_loader.cc and cufft_loader.cc (#29252, #29808).
  if (stem == "libonnxruntime_providers_cuda" && cuda_release(cuda_major) != nullptr) {
    if (!links("libcudnn")) libraries.push_back({{"libcudnn.so.9", "libcudnn.so"}, Need::ToRun, "libcudnn.so.9"});
    if (!links("libcufft")) libraries.push_back(lazy(fmt("libcufft.so.{}", cuda_major - 1), Need::ForSome));
  }
  return libraries;
}

std::string library_title(std::string_view file_name) {
  const Kind& kind = kind_of(file_name);
  return kind.title.empty() ? library_stem(file_name) : std::string(kind.title);
}

std::string_view library_purpose(std::string_view file_name) { return kind_of(file_name).purpose; }

bool is_driver_library(std::string_view file_name) {
  return library_stem(file_name) == "libcuda" || file_name.starts_with("libnvidia-");
}

std::string wheel_prefix(std::string_view file_name) {
  const std::string_view wheel = kind_of(file_name).wheel;
  return replace_all(std::string(wheel.substr(0, wheel.find('{'))), "-", "_");
}

std::optional<std::string> pip_requirement(std::string_view soname, int cuda_major) {
  std::string wheel(kind_of(soname).wheel);
  const Version version = parse_version(library_suffix(soname));
  if (wheel.empty() || version.empty() || cuda_release(cuda_major) == nullptr) return std::nullopt;
  // TensorRT's wheels of these names start at 10.
  if (wheel.starts_with("tensorrt") && version[0] < 10) return std::nullopt;
  if (cuda_major < 13 && !wheel.contains("{}")) wheel += "{}";
  return fmt("{}=={}.*", replace_all(wheel, "{}", fmt("-cu{}", cuda_major)), version[0]);
}

std::optional<std::string> conda_requirement(std::string_view soname) {
  const Kind& kind = kind_of(soname);
  const Version version = parse_version(library_suffix(soname));
  if (kind.conda.empty()) return std::nullopt;
  return kind.wheel.empty() || version.empty() ? std::string(kind.conda) : fmt("{}={}", kind.conda, version[0]);
}

std::optional<std::string> system_package(std::string_view soname) {
  const std::string_view package = kind_of(soname).debian;
  return package.empty() ? std::nullopt : std::optional(std::string(package));
}

const CudaRelease* cuda_release(int major) {
  const auto* found = std::ranges::find(kCudaReleases, major, &CudaRelease::major);
  return found == kCudaReleases.end() ? nullptr : found;
}

// From the CUDA Toolkit's release notes. Those after CUDA 13.1 are from nvidia-smi's header in public reports.
int driver_for_cuda(Version release) {
  constexpr std::array<std::array<int, 10>, 3> kBranches{{{450, 455, 460, 465, 470, 495, 510, 515, 520},
                                                          {525, 530, 535, 545, 550, 555, 560, 565, 570, 575},
                                                          {580, 590, 595, 610, 615, 620}}};
  release.resize(2);
  if (release[0] < 11 || release[0] > 13 || release[1] > 9) return 0;
  return kBranches.at(static_cast<size_t>(release[0] - 11)).at(static_cast<size_t>(release[1]));
}

std::optional<SmLimit> sm_limit(std::string_view stem, const Version& version, int sm) {
  for (const SmRow& row : kSmLimits) {
    const Version boundary = parse_version(row.boundary);
    // A bare major version does not say on which side of a boundary within it the release is.
    if (row.stem != stem || version.empty() || (version.size() == 1 && version[0] == boundary[0])) continue;
    if (version >= boundary && sm < row.dropped_below) return SmLimit{std::string(row.boundary), true};
    if (version < boundary && row.added_from > 0 && sm >= row.added_from) return SmLimit{std::string(row.boundary)};
  }
  return std::nullopt;
}

// From ROCm's list of supported GPUs, and the overrides that work in public reports.
std::string amd_stand_in(std::string_view architecture) {
  if (is_one_of(architecture, {"gfx902", "gfx909", "gfx90c"})) return "9.0.0";
  for (const auto& [family, version] : {std::pair{"gfx101", "10.3.0"},
                                        {"gfx103", "10.3.0"},
                                        {"gfx110", "11.0.0"},
                                        {"gfx115", "11.0.0"},
                                        {"gfx120", "12.0.0"}}) {
    if (architecture.starts_with(family)) return version;
  }
  return "";
}

std::span<const Place> python_places() { return kPythonPlaces; }
std::span<const Place> system_places() { return kSystemPlaces; }

}  // namespace whereran::inline catalog
