#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "util/names.hpp"

namespace whereran::measure {

/// A stretch of runs, which cycle through the shapes. It ends after `runs`, if that is not 0, and else with the first
/// whole cycle after `milliseconds`.
struct Burst {
  int concurrency = 1;
  uint64_t runs = 0;
  double milliseconds = 0;
  /// Runs that are made first, and not timed.
  uint64_t lead_in = 0;
  /// An open loop has this many arrivals a second.
  std::optional<double> rate;
  uint64_t seed = 0;
};

struct BurstResult {
  /// In the order in which they started, or were due to.
  std::vector<uint64_t> nanoseconds;
  double wall_ms = 0;
  double cpu_ms = 0;
  /// From the first timed run's start to the last one's end; and the runs in that span, with untimed ones in part.
  double span_ms = 0;
  double runs_in_span = 0;
  /// In an open loop: the time in runs, without that spent waiting for a thread.
  double serving_ms = 0;
  uint64_t unserved = 0;
};

/// The most arrivals in one open loop.
constexpr uint64_t kMostArrivals = 5'000'000;

/// Nanoseconds from the start, of a Poisson process at the burst's rate. There is at least one.
std::vector<uint64_t> arrival_times(const Burst& burst);

/// Times calls from several threads. It keeps the threads, because a provider may hold state for each.
class LoadGenerator {
 public:
  /// One run with this set of shapes. False if it failed, which ends the burst.
  using Call = std::function<bool(size_t shape)>;

  LoadGenerator() = default;
  LoadGenerator(LoadGenerator&&) = delete;
  ~LoadGenerator();

  /// Nothing if a call failed. `on_life` is called a few times a second, unless a call is stuck.
  std::optional<BurstResult> run(const Burst& burst, size_t shapes, const Call& call,
                                 const std::function<void()>& on_life);

 private:
  void serve(size_t index);

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  std::vector<std::thread> threads_;
  /// For each thread, whether it has yet to finish `work_`.
  std::vector<bool> has_work_;
  std::function<void(size_t thread)> work_;
  bool is_ending_ = false;
};

}  // namespace whereran::measure
