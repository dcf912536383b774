#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// What ORT and the libraries below it print, and what it means.
namespace whereran {

enum class Fault : uint8_t {
  Other,
  LibraryMissing,
  DriverMissing,
  /// CUDA's error 35, which an old driver and no driver at all both give.
  DriverInsufficient,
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
};

Fault classify_message(std::string_view message);
/// The file that the dynamic loader could not find, if the message says so.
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

}  // namespace whereran
