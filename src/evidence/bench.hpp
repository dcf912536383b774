#pragma once

#include "catalog/providers.hpp"
#include "evidence/watch.hpp"

/// What bench measures.
namespace whereran::inline evidence {

/// With its 99% confidence interval. It has no bounds if the sample is too small to support it.
struct Estimate {
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
  bool is_supported = false;
};

struct Latency {
  uint64_t runs = 0;
  double min_ms = 0;
  double mean_ms = 0;
  double max_ms = 0;
  Estimate p50_ms;
  Estimate p90_ms;
  Estimate p95_ms;
  Estimate p99_ms;
  /// Empty buckets are left out.
  std::vector<Bucket> buckets;
};

struct ShapeLatency {
  /// "x 1x3x224x224"
  std::string shapes;
  Latency latency;
};

/// One GPU while a model ran without a pause. What its driver does not tell is left out.
struct GpuUse {
  std::string name;
  std::string pci_address;
  /// The driver lists the process that ran the model among this GPU's.
  bool has_process = false;
  std::optional<double> duty_cycle;
  bool duty_cycle_is_device_wide = true;
  std::optional<uint64_t> peak_memory_bytes;
  bool memory_is_device_wide = true;
  /// These and the rest are the whole device's. Headroom is what was free at the peak.
  std::optional<uint64_t> total_memory_bytes;
  std::optional<uint64_t> headroom_bytes;
  std::optional<double> clock_mhz;
  std::optional<double> top_clock_mhz;
  std::optional<double> power_watts;
  /// The share of the looks at it in which it held its clocks down, and why.
  std::optional<double> throttled_share;
  Strings throttled_by;
  /// From when the model was loaded, with the pauses between its turns. The memory is as device-wide as the duty cycle.
  std::vector<GpuPoint> over_time;
};

struct Price {
  double per_1000_runs = 0;
  /// The part of that which pays for a GPU that does nothing.
  std::optional<double> idle_per_1000_runs;
};

/// The runs under one load.
struct Level {
  int concurrency = 1;
  /// Arrivals a second, in an open loop.
  std::optional<double> rate;
  Latency latency;
  /// Only if several were cycled.
  std::vector<ShapeLatency> by_shape;
  double runs_per_second = 0;
  double items_per_second = 0;
  /// Runs that were made first and left out, and how many of them it took for the times to settle, if they did.
  uint64_t discarded_runs = 0;
  std::optional<uint64_t> warm_up_runs;
  /// Whether it stopped because the intervals were narrow enough. Nothing if its length was given.
  std::optional<bool> is_stable;
  /// The last third's median over the first's, less 1. Nothing unless the trend is significant.
  std::optional<double> drift;
  /// How far apart the medians of its stretches are, from the 10th percentile to the 90th, over their own median.
  std::optional<double> spread;
  /// This median over that of the same model or part in the first subject, round by round.
  std::optional<Estimate> ratio;
  /// In an open loop: the share of the time in which its threads had work, and the arrivals that were given up.
  std::optional<double> busy_share;
  uint64_t unserved = 0;
  /// The process's CPU time over the wall time.
  double cpu_cores = 0;
  /// The share of the usable cores' time that other processes or the hypervisor took.
  std::optional<double> others_cpu_share;
  /// The share of the cgroup's periods in which its CPU quota ran out.
  std::optional<double> cpu_throttled_share;
  /// In the evidence, every GPU. In a report, only the one that is proved to have run the model.
  std::vector<GpuUse> gpus;
  std::optional<Price> price;
};

/// Medians over fresh processes.
struct ColdStart {
  int processes = 0;
  double runtime_ms = 0;
  double session_ms = 0;
  double first_run_ms = 0;
  double total_ms = 0;
};

/// A run whose tensors stay on the device, beside one that starts and ends on the host. Medians.
struct Split {
  double host_to_host_ms = 0;
  double compute_ms = 0;
  double copies_ms = 0;
  uint64_t copied_bytes = 0;
};

/// ORT's memory arena.
struct Arena {
  /// ORT's name for its memory: "Cpu", "Cuda".
  std::string device;
  uint64_t peak_bytes = 0;
  uint64_t reserved_bytes = 0;
  uint64_t extensions = 0;
};

struct Bench {
  ColdStart cold_start;
  std::vector<Level> levels;
  std::optional<Split> split;
  /// Of the process, which holds every part of a pipeline.
  std::optional<uint64_t> peak_rss_bytes;
  std::optional<Arena> arena;
  std::optional<double> price_per_hour;
  /// Why a figure is missing, by "copies", "gpu" or "arena".
  Options unavailable;
};

}  // namespace whereran::inline evidence
