#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "util/text.hpp"

namespace whereran {

constexpr std::string_view kCpu = "cpu";

/// How the C API adds a provider to a session.
enum class Entry : uint8_t { Cpu, ByName, Cuda, TensorRt, Rocm, MiGraphX, OpenVino, Dnnl, NotOnLinux };

/// What shows that a provider's device is real hardware.
enum class Proof : uint8_t { IsCpu, CudaContext, HipContext, VulkanAdapter, OpenVinoDevice, EngineTime };

/// Whether a provider runs nodes one by one, or compiles groups of them into single nodes.
enum class Style : uint8_t { Kernels, Compiles };

struct Provider {
  std::string_view id;
  std::string_view ort_name;
  /// Other names that users know it by, with spaces between.
  std::string_view aliases;
  Entry entry;
  /// The name that SessionOptionsAppendExecutionProvider takes.
  std::string_view append_name;
  /// Its own library beside the runtime; empty if it is linked in.
  std::string_view library;
  Proof proof;
  Style style;
  /// Whose GPU it needs; empty if anyone's will do.
  std::string_view vendor;
  /// The PyPI package that ships it.
  std::string_view package;
  /// Its place among those tried when none is asked for, from 1; 0 if it is never chosen unasked.
  int automatic_rank;
  /// The option that it is then given, as key=value.
  std::string_view automatic_option;
};

std::span<const Provider> providers();
/// By id, ORT's name or alias, in any letter case. Null if it is not in the table.
const Provider* find_provider(std::string_view name);
/// The table's id. Any other provider is its name in lower case, less "ExecutionProvider".
std::string provider_id(std::string_view name);
/// The provider that a plugin library's file name speaks of; else that name, less its prefix and extension.
std::string plugin_id(std::string_view file_name);

/// "nvidia", "amd" or "intel" for those vendors' PCI ids, such as 10de. Any other id is returned as it is.
std::string pci_vendor_name(const std::string& id);

/// The CPU provider, XNNPACK and oneDNN.
bool runs_on_cpu(std::string_view id);
bool compiles(std::string_view id);
/// Whether it may ask ORT for the NHWC layout, with these options. ORT's record of assignments then leaves out most of
/// its nodes, before 1.31.
bool may_prefer_nhwc(std::string_view id, const std::map<std::string, std::string>& options);

/// The option keys of a provider that ignores other keys in silence. Empty for those that check their own.
Strings known_option_keys(std::string_view id);
/// The option that, set to 1, makes a provider take more int64 nodes. Empty if it has none.
std::string_view int64_option(std::string_view id);
/// The option that names the folder in which a provider keeps what it has compiled. Empty if it has none.
std::string_view cache_option(std::string_view id);
/// Whether providers write files of such a name into their caches.
bool is_cache_file(std::string_view name);
/// How its options for the least, usual and greatest shapes start. Empty if it has none.
std::string_view profile_prefix(std::string_view id);
/// Whether the option changes what is built from a model.
bool affects_build(std::string_view id, std::string_view key);
bool uses_cuda_memory(std::string_view id);
/// The provider option or session entry that switches graph capture on.
bool is_graph_capture_key(std::string_view key);

}  // namespace whereran
