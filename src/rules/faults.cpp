#include "rules/findings.hpp"

namespace whereran {
namespace {

constexpr const char* kGetNvidiaDriver =
    "install NVIDIA's driver on the host. In a container, start it with a GPU (`docker run --gpus all`, or a pod "
    "limit of nvidia.com/gpu)";

Finding library_missing(const std::string& message) {
  const std::string library = missing_library(message).value_or("cuDNN");
  std::string help = fmt("install {}, or add its folder to LD_LIBRARY_PATH", library);
  if (library.starts_with("libcu") || library.starts_with("libnv") || library == "cuDNN") {
    help += ". pip puts NVIDIA's libraries in site-packages/nvidia/*/lib, where the loader does not look";
  }
  if (library.starts_with("libvulkan"))
    help = "install the Vulkan loader (libvulkan1 on Debian) and your GPU's Vulkan driver";
  return {.code = "library-missing", .message = library + " was not found", .help = help};
}

std::optional<Finding> cause_of(const Machine& machine, const std::string& message) {
  const auto finding = [](const char* code, const char* cause, const char* help) {
    return Finding{.code = code, .message = cause, .help = help};
  };
  switch (classify_message(message)) {
    case Fault::LibraryMissing: return library_missing(message);
    case Fault::DriverMissing:
      if (message.contains("libcuda"))
        return finding("driver-missing", "NVIDIA's driver was not found", kGetNvidiaDriver);
      return finding("driver-missing", "Vulkan found no driver",
                     "install your GPU's Vulkan driver (NVIDIA's own, or mesa-vulkan-drivers for AMD and Intel). In a "
                     "container, pass the GPU in; NVIDIA's also needs NVIDIA_DRIVER_CAPABILITIES=all");
    case Fault::DriverInsufficient:
      if (!machine.drivers.contains("nvidia") && !std::ranges::contains(machine.gpus, "nvidia", &Gpu::vendor)) {
        return finding("driver-missing", "there is no NVIDIA driver on this machine", kGetNvidiaDriver);
      }
      // CUDA gives this one message for both.
      return finding(
          "provider-load-failed", "NVIDIA's driver is too old for this CUDA, or out of this process's reach",
          "if `nvidia-smi` works here, upgrade the driver. If not, install it, or start the container with a "
          "GPU");
    case Fault::DriverStub:
      return finding("driver-stub", "the libcuda that was found is the toolkit's stub",
                     "take the CUDA toolkit's stubs folder off LD_LIBRARY_PATH");
    case Fault::DriverMismatch:
      return finding("driver-mismatch", "libcuda does not match NVIDIA's kernel driver",
                     "reboot if the driver was upgraded. In a container, remove the image's own libcuda");
    case Fault::ArchUnsupported:
      return finding("gpu-arch-unsupported", "this build has no code for the GPU's architecture",
                     "use a newer build of ONNX Runtime for a new card, or an older one for an old card");
    case Fault::CudnnMixed:
      return finding("cudnn-mixed", "cuDNN's libraries come from different installations",
                     "leave one cuDNN on LD_LIBRARY_PATH");
    case Fault::OutOfMemory:
      return finding("out-of-memory", "it ran out of memory",
                     "use smaller inputs (--shape, --dim) or a float16 model, or free the device");
    case Fault::GraphCaptureRefused:
      return finding("graph-capture-refused", "graph capture needs every node on the device, and no If, Loop or Scan",
                     "check again without the graph capture option, to see which nodes are in the way");
    case Fault::ModelTooNew:
      return finding("model-too-new", "the model is newer than this runtime",
                     "upgrade ONNX Runtime, or export the model at the version that ORT names");
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Finding> finding_for_fault(const Machine& machine, const std::string& subject, const Strings& messages) {
  std::optional<Finding> finding = messages.empty() ? std::nullopt : cause_of(machine, messages[0]);
  if (finding) finding->message = fmt("{}: {}", subject, finding->message);
  return finding;
}

}  // namespace whereran
