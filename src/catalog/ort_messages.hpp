#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/operators.hpp"

/// What ORT and the libraries below it print, and what it means.
namespace whereran::inline catalog {

enum class Fault : uint8_t {
  Other,
  LibraryMissing,
  LibraryVersion,
  DriverMissing,
  /// CUDA's error 35, which an old driver and no driver at all both give.
  DriverInsufficient,
  PtxTooNew,
  NoCudaDevice,
  NoAmdDevice,
  NoPermission,
  NvmlUnknown,
  CudaUnknown,
  CudaNotInitialised,
  DaemonDown,
  DriverStub,
  DriverMismatch,
  ArchUnsupported,
  CudnnMixed,
  OutOfMemory,
  GraphCaptureRefused,
  BadOption,
  ModelTooNew,
  /// The operator is known, but no loaded provider has a kernel for it.
  NoKernel,
  UnknownOperator,
  IndexOutOfRange,
  CompiledNodesNotSaved,
  NotBuilt,
  NotRequested,
  /// Python's word that a provider failed, which follows the line that says why.
  CreationFailed,
  Switched,
  NodeDeclined,
  AllOnCpu,
  SlowConvolution,
  AffinityRefused,
  /// A line that ORT logged as an error, and that is none of the above.
  UnknownError,
};

constexpr std::string_view kErrorLine = "[E:onnxruntime:";

Fault classify_message(std::string_view message);
/// Every text that classify_message goes by.
std::span<const std::string_view> message_patterns();
/// What is looked for in a log. Each is also found inside a JSON string.
const std::vector<std::string_view>& log_patterns();
/// Whether a line that holds that pattern is about ORT. Other libraries print the same words, and are often healthy.
bool may_speak_of_ort(size_t pattern, std::string_view line);
/// How the messages that hold those patterns start.
std::span<const std::string_view> message_openings();
/// Equal for messages that mean the same, whichever node, time or process they are from.
std::string message_key(std::string_view message);

/// The file that Linux's or Windows' loader could not find, if the message says so.
std::optional<std::string> missing_library(std::string_view message);
struct FailingNode {
  std::string op;
  std::string name;
};

/// The node at which a run failed. What the message does not say is empty.
FailingNode failing_node(std::string_view message);
/// One line, without ORT's source locations, function signatures and status prefixes.
std::string plain_message(std::string_view message);
/// Whether an adapter's name is that of a driver that renders on the CPU.
bool is_software_adapter_name(std::string_view name);

}  // namespace whereran::inline catalog
