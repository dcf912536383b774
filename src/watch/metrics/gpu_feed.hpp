#pragma once

#include <functional>

#include "evidence/watch.hpp"
#include "measure/statistics/gpu_use.hpp"
#include "os/clock.hpp"
#include "os/context.hpp"

namespace whereran::watch::inline metrics {

/// The executable samples the GPUs when this is its first argument, and a file of process ids its second.
constexpr std::string_view kSamplerArgument = "--internal-sampler";

[[noreturn]] void run_sampler(const std::string& pid_file);

/// Has another process sample the GPUs each second, until `should_stop` says so. `take` gets each sample, and returns
/// the processes to look at. A sampler that hangs or crashes is replaced.
void feed_gpus(const os::Context& context, const std::string& scratch,
               const std::function<std::vector<int>(std::vector<GpuLoad>)>& take,
               const std::function<bool()>& should_stop);

class GpuSamples {
 public:
  void add(std::vector<GpuLoad> loads);

  /// With each duty cycle as its mean over the last few samples. Empty if the sampler has fallen silent.
  [[nodiscard]] std::vector<GpuLoad> latest() const;
  [[nodiscard]] std::vector<GpuHistory> histories() const;

 private:
  std::vector<std::vector<GpuLoad>> samples_;
  os::Stopwatch since_last_;
  std::map<std::string, measure::GpuLog> logs_;
};

}  // namespace whereran::watch::inline metrics
