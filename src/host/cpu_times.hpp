#pragma once

#include "evidence/bench.hpp"

namespace whereran::host {

/// Counters of the cores that this process may use, in the kernel's ticks, and of its cgroup's CPU quota.
struct CpuTimes {
  int64_t all = 0;
  /// With the time that a hypervisor took.
  int64_t busy = 0;
  /// Of the given processes.
  int64_t own = 0;
  int64_t periods = 0;
  int64_t throttled_periods = 0;
};

/// /proc and /sys are read below `root`.
CpuTimes read_cpu_times(const std::vector<int>& pids, const std::string& root = "");

/// Sets what other processes and the quota took between the two, if there were enough ticks to tell.
void note_contention(const CpuTimes& before, const CpuTimes& after, Level& level);

/// In bytes.
std::optional<uint64_t> own_peak_rss();

}  // namespace whereran::host
