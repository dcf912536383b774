#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace whereran {

/// The executable becomes a worker when this is its first argument, the scratch folder its second, and the job its
/// third.
constexpr std::string_view kWorkerArgument = "--internal-worker";
/// In the scratch folder.
constexpr std::string_view kRequestFile = "/request.json";

enum class Job : uint8_t {
  Check,
  /// Runs nothing. It recovers the placement after a run has crashed or hung.
  Placement,
  /// Only loads the providers, and then the libraries to try.
  Load,
  /// Loads no runtime. It opens the device nodes, and asks the libraries to try, libcuda and cuDNN, what they are.
  Devices,
  /// Runs nothing on the provider, which is CUDA over stand-ins.
  Predict,
  /// Keeps sessions, and does the orders that come on stdin.
  Serve,
  /// The rest are for an application's session. This gives its record of assignments edges, and loads no provider.
  Assigned,
  /// Makes the session again for its final graph, and probes the providers.
  Replay,
  /// As Check, with no CPU reference.
  Inspect
};
constexpr auto names_of(Job /*tag*/) {
  return std::array{"check", "placement", "load", "devices", "predict", "serve", "assigned", "replay", "inspect"};
}

/// Does the job and ends the process, without running ORT's or any driver's destructors, some of which hang.
[[noreturn]] void run_worker(const std::string& scratch, Job job);

}  // namespace whereran
