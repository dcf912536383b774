#include "catalog/messages.hpp"

#include <array>

#include "util/text.hpp"

namespace whereran {
namespace {

constexpr std::string_view kNotFound = ": cannot open shared object file";

struct Pattern {
  std::string_view text;
  Fault fault;
};

// The first match wins.
constexpr std::array kPatterns{
    Pattern{"libcuda.so.1: cannot open shared object file", Fault::DriverMissing},
    Pattern{"vkCreateInstance: Found no drivers", Fault::DriverMissing},
    Pattern{kNotFound, Fault::LibraryMissing},
    Pattern{"cuDNN is unavailable or disabled", Fault::LibraryMissing},
    Pattern{"CUDA driver is a stub library", Fault::DriverStub},
    Pattern{"CUDA driver version is insufficient", Fault::DriverInsufficient},
    Pattern{"unsupported display driver / cuda driver combination", Fault::DriverMismatch},
    Pattern{"forward compatibility was attempted", Fault::DriverMismatch},
    Pattern{"no kernel image is available", Fault::ArchUnsupported},
    Pattern{"is not supported by this TensorRT release", Fault::ArchUnsupported},
    Pattern{"CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", Fault::CudnnMixed},
    Pattern{"Failed to allocate memory for requested buffer", Fault::OutOfMemory},
    Pattern{"is smaller than requested bytes", Fault::OutOfMemory},
    Pattern{"out of memory", Fault::OutOfMemory},
    Pattern{"_ALLOC_FAILED", Fault::OutOfMemory},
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
  for (const Pattern& pattern : kPatterns) {
    if (message.contains(pattern.text)) return pattern.fault;
  }
  return Fault::Other;
}

std::optional<std::string> missing_library(std::string_view message) {
  const size_t end = message.find(kNotFound);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view before = message.substr(0, end);
  return std::string(before.substr(before.find_last_of(" /") + 1));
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

}  // namespace whereran
