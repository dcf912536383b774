#pragma once

#include <ctime>

namespace whereran {

/// The same in every process.
inline double monotonic_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_nsec) / 1e6);
}

/// Milliseconds since it was made.
class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const { return monotonic_ms() - start_; }

 private:
  double start_ = monotonic_ms();
};

}  // namespace whereran
