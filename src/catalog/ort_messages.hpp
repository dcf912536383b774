#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/operators.hpp"

/// What ORT and the libraries below it return as an error, and what it means. logged/ has what logs say.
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
};

Fault classify_message(std::string_view message);
/// Every text that classify_message goes by.
std::span<const std::string_view> message_patterns();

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
