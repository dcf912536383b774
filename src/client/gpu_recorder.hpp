#pragma once

#include "evidence/watch.hpp"
#include "os/context.hpp"
#include "os/file.hpp"

namespace whereran::client {

/// The executable records the GPUs when this is its first argument, a file its second, and a process id its third.
constexpr std::string_view kRecorderArgument = "--internal-recorder";
[[noreturn]] void run_recorder(const std::string& file, int pid);

/// Looks at the GPUs and one process's use of them, ten times a second. It does so from another process, into a file,
/// so that a driver that hangs or crashes costs only the figures.
class GpuRecorder {
 public:
  GpuRecorder(int pid, const os::Context& context);

  /// All so far.
  [[nodiscard]] const std::vector<GpuLoad>& looks();

 private:
  os::ScratchFolder scratch_;
  os::ChildProcess process_;
  std::vector<GpuLoad> looks_;
  uint64_t bytes_read_ = 0;
};

}  // namespace whereran::client
