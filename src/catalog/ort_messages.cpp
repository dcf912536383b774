#include "catalog/ort_messages.hpp"

#include <ranges>

#include "util/text.hpp"

namespace whereran::inline catalog {
namespace {

constexpr std::string_view kNotFound = ": cannot open shared object file";

struct Pattern {
  std::string_view text;
  Fault fault;
};

// From ORT's and CUDA's own strings, and from public reports. The first match wins.
constexpr std::array kPatterns{
    Pattern{"libcuda.so.1: cannot open shared object file", Fault::DriverMissing},
    Pattern{"vkCreateInstance: Found no drivers", Fault::DriverMissing},
    Pattern{" not found (required by ", Fault::LibraryVersion},
    Pattern{": undefined symbol: cudnn", Fault::CudnnMixed},
    Pattern{": undefined symbol: _ZN5cudnn", Fault::CudnnMixed},
    Pattern{": undefined symbol: ", Fault::LibraryVersion},
    Pattern{kNotFound, Fault::LibraryMissing},
    Pattern{".dll is missing", Fault::LibraryMissing},
    Pattern{"\" which is missing", Fault::LibraryMissing},
    Pattern{"DLL load failed while importing onnxruntime", Fault::LibraryMissing},
    Pattern{"LoadLibrary failed with error 127", Fault::LibraryVersion},
    Pattern{"Could not locate zlibwapi", Fault::LibraryMissing},
    Pattern{"CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED", Fault::LibraryMissing},
    Pattern{"Cannot load symbol cublas", Fault::LibraryMissing},
    Pattern{"Please install TensorRT libraries", Fault::LibraryMissing},
    Pattern{"LoadLibrary failed with error 126", Fault::LibraryMissing},
    Pattern{"Could not load library libcudnn", Fault::LibraryMissing},
    Pattern{"Could not load library cudnn", Fault::LibraryMissing},
    Pattern{"Could not locate cudnn", Fault::LibraryMissing},
    Pattern{"Unable to load any of {libcudnn", Fault::LibraryMissing},
    Pattern{"cuDNN is unavailable or disabled", Fault::LibraryMissing},
    Pattern{"CUDA driver is a stub library", Fault::DriverStub},
    Pattern{"CUDA driver version is insufficient", Fault::DriverInsufficient},
    Pattern{"PTX was compiled with an unsupported toolchain", Fault::PtxTooNew},
    Pattern{"system has unsupported display driver", Fault::DriverMismatch},
    Pattern{"forward compatibility was attempted", Fault::DriverMismatch},
    Pattern{"Failed to initialize NVML: Driver", Fault::DriverMismatch},
    Pattern{"Failed to initialize NVML: Unknown Error", Fault::NvmlUnknown},
    Pattern{"Failed to initialize NVML: Insufficient Permissions", Fault::NoPermission},
    Pattern{"no CUDA-capable device is detected", Fault::NoCudaDevice},
    Pattern{"CUDA failure 101: invalid device ordinal", Fault::NoCudaDevice},
    Pattern{"Invalid device ID: ", Fault::NoCudaDevice},
    Pattern{"no ROCm-capable device is detected", Fault::NoAmdDevice},
    Pattern{"Could not initialize Tensile host: No devices found", Fault::NoAmdDevice},
    Pattern{"CUDA failure 999: unknown error", Fault::CudaUnknown},
    Pattern{"CUDA failure 3: initialization error", Fault::CudaNotInitialised},
    Pattern{"CUDA failure 802: system not yet initialized", Fault::DaemonDown},
    Pattern{"no kernel image is available", Fault::ArchUnsupported},
    Pattern{"hipErrorNoBinaryForGpu", Fault::ArchUnsupported},
    Pattern{"is not supported by this TensorRT release", Fault::ArchUnsupported},
    Pattern{"CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", Fault::CudnnMixed},
    Pattern{"Failed to allocate memory for requested buffer", Fault::OutOfMemory},
    Pattern{"is smaller than requested bytes", Fault::OutOfMemory},
    Pattern{"failure 2: out of memory", Fault::OutOfMemory},
    Pattern{"_STATUS_ALLOC_FAILED", Fault::OutOfMemory},
    Pattern{"out of memory", Fault::OutOfMemory},
    Pattern{"std::bad_alloc", Fault::OutOfMemory},
    Pattern{"cannot use the graph capture feature", Fault::GraphCaptureRefused},
    Pattern{"cannot use the CUDA Graph feature", Fault::GraphCaptureRefused},
    Pattern{"Unknown provider option", Fault::BadOption},
    Pattern{"Failed to parse provider option", Fault::BadOption},
    Pattern{"Invalid provider_option key", Fault::BadOption},
    Pattern{"Provider options key/value cannot be empty", Fault::BadOption},
    Pattern{"Unsupported model IR version", Fault::ModelTooNew},
    Pattern{" is till opset ", Fault::ModelTooNew},
    Pattern{"Provider type for ", Fault::NoKernel},
    Pattern{"Could not find an implementation for", Fault::NoKernel},
    Pattern{"Failed to find kernel for", Fault::NoKernel},
    Pattern{"is not a registered function/op", Fault::UnknownOperator},
    Pattern{"out of data bounds", Fault::IndexOutOfRange},
    Pattern{"invalid indice found", Fault::IndexOutOfRange},
    Pattern{"invalid index found", Fault::IndexOutOfRange},
    Pattern{"contains compiled nodes", Fault::CompiledNodesNotSaved},
    Pattern{"is not in available provider names", Fault::NotBuilt},
    Pattern{"execution provider is not enabled in this build", Fault::NotBuilt},
    Pattern{"required to explicitly set the providers parameter", Fault::NotRequested},
    Pattern{"ExecutionProvider. Require ", Fault::CreationFailed},
    Pattern{"ExecutionProvider. Please reference ", Fault::CreationFailed},
    Pattern{": Failed to load shared library", Fault::CreationFailed},
    Pattern{"CUDA wasnt able to be loaded", Fault::CreationFailed},
};

/// Where the C++ signature at the start of `text` ends; 0 if there is none.
size_t signature_length(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos || !text.substr(0, open).contains("::")) return 0;
  int depth = 0;
  for (size_t i = open; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    const std::string_view rest = text.substr(i);
    if (depth == 0 && text[i] == ' ' && !rest.starts_with(" const") && !rest.starts_with(" [with ")) return i + 1;
  }
  return 0;
}

std::string without_locations(std::string text) {
  for (const std::string_view ending : {".cc:", ".cpp:", ".h:", ".cu:"}) {
    for (size_t at = text.find(ending); at != std::string::npos; at = text.find(ending, at + 1)) {
      const size_t digits = at + ending.size();
      const size_t end = text.find_first_not_of("0123456789", digits);
      if (end == digits || end == std::string::npos || text[end] != ' ') continue;
      at = text.rfind(' ', at) + 1;
      text.erase(at, end + 1 + signature_length(std::string_view(text).substr(end + 1)) - at);
    }
  }
  return text;
}

}  // namespace

Fault classify_message(std::string_view message) {
  const auto* found = std::ranges::find_if(kPatterns, [&](const Pattern& row) { return message.contains(row.text); });
  return found == kPatterns.end() ? Fault::Other : found->fault;
}

std::span<const std::string_view> message_patterns() {
  static const auto texts = kPatterns | std::views::transform(&Pattern::text) | std::ranges::to<std::vector>();
  return texts;
}

std::optional<std::string> missing_library(std::string_view message) {
  constexpr std::string_view kSeparators = " /\\\"'{},";
  const auto is_file_name = [](std::string_view word) { return word.contains(".so") || word.ends_with(".dll"); };
  // cuDNN names its own part first, and then the loader's reason, which may be another file.
  for (const std::string_view ending :
       {kNotFound, std::string_view(" is missing"), std::string_view(" which is missing")}) {
    std::string_view before = message.substr(0, message.find(ending));
    if (before.size() == message.size()) continue;
    before = before.substr(0, before.find_last_not_of(kSeparators) + 1);
    before.remove_prefix(before.find_last_of(kSeparators) + 1);
    if (is_file_name(before)) return std::string(before);
  }
  for (const std::string_view opening : {"Could not load library ", "Could not locate ", "Unable to load any of {"}) {
    std::string_view name = between(message, opening, "").value_or("");
    name = name.substr(0, name.find_first_of(kSeparators));
    if (name.ends_with('.')) name.remove_suffix(1);
    if (is_file_name(name)) return std::string(name);
  }
  return std::nullopt;
}

FailingNode failing_node(std::string_view message) {
  // The last one named is the innermost, when the node is in a subgraph.
  const size_t last = message.rfind("returned while running ");
  if (last == std::string_view::npos) return {};
  message.remove_prefix(last);
  return {.op = std::string(between(message, "running ", " node. Name:'").value_or("")),
          .name = std::string(between(message, "Name:'", "' Status Message").value_or(""))};
}

std::string plain_message(std::string_view message) {
  std::string text = without_locations(replace_all(std::string(trim(message)), "\n", " "));
  constexpr std::string_view kStatus = "[ONNXRuntimeError] : ";
  for (size_t at = text.find(kStatus); at != std::string::npos; at = text.find(kStatus)) {
    const size_t code = text.find(" : ", at + kStatus.size());
    const size_t name = code == std::string::npos ? code : text.find(" : ", code + 3);
    text.erase(at, name == std::string::npos ? kStatus.size() : name + 3 - at);
  }
  // CUDA's failures end with the host's name and the expression that failed.
  text.erase(std::min(text.find(" ; GPU="), text.size()));
  // ORT_ENFORCE puts its condition before the words meant for people.
  const auto words = between(text, " was false. ", "");
  if (words && !trim(*words).empty()) {
    constexpr std::string_view kAfterNode = "Status Message: ";
    const size_t node_end = text.rfind(kAfterNode, text.size() - words->size());
    text = text.substr(0, node_end == std::string::npos ? 0 : node_end + kAfterNode.size()) + std::string(*words);
  }
  while (text.contains("  ")) text = replace_all(text, "  ", " ");
  return std::string(trim(text));
}

bool is_software_adapter_name(std::string_view name) {
  return contains_any(lower(name), {"llvmpipe", "lavapipe", "swiftshader", "softpipe", "microsoft basic render"});
}

}  // namespace whereran::inline catalog
