#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "evidence/orders.hpp"

namespace whereran {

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

}  // namespace whereran
