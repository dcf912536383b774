#pragma once

#include <string>
#include <string_view>
#include <vector>

/// A context can be seen only from inside its process, so the hook and a check's worker share this.
namespace whereran::hook {

struct Context {
  std::string device;
  int index = 0;
  std::string library;
  std::string driver_version;
};

/// The devices on which `api`, "cuda" or "hip", has an active primary context. No driver is loaded for the purpose, but
/// HIP starts up if it is loaded and has not yet.
std::vector<Context> active_contexts(std::string_view api);

}  // namespace whereran::hook
