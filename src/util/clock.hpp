#pragma once

#include <cstdint>
#include <ctime>

namespace whereran {

/// The same in every process.
inline double monotonic_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_nsec) / 1e6);
}

/// Since 1970, as files have it.
inline int64_t nanoseconds_now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

/// Milliseconds since it was made.
class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const { return monotonic_ms() - start_; }

 private:
  double start_ = monotonic_ms();
};

}  // namespace whereran
