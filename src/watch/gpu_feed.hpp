#pragma once

#include <functional>
#include <mutex>

#include "evidence/watch.hpp"
#include "measure/gpu_use.hpp"
#include "util/clock.hpp"

namespace whereran {

/// The executable samples the GPUs when this is its first argument, and a file of process ids its second.
constexpr std::string_view kSamplerArgument = "--internal-sampler";

[[noreturn]] void run_sampler(const std::string& pid_file);

/// The GPUs' load, sampled each second by another process.
class GpuFeed {
 public:
  /// Returns once `should_stop` says so. A sampler that hangs or crashes is replaced.
  void run(const std::string& scratch, const std::function<std::vector<int>()>& pids,
           const std::function<bool()>& should_stop);

  /// With each duty cycle as its mean over the last few samples. Empty if the sampler has fallen silent.
  [[nodiscard]] std::vector<GpuLoad> latest() const;
  [[nodiscard]] std::vector<GpuHistory> histories() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::vector<GpuLoad>> samples_;
  Stopwatch since_last_;
  std::map<std::string, GpuLog> logs_;
};

}  // namespace whereran
