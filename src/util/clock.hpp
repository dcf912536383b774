#pragma once

#include <ctime>

namespace whereran {

/// Milliseconds since it was made, on the monotonic clock.
class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const { return now() - start_; }

 private:
  static double now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_nsec) / 1e6);
  }

  double start_ = now();
};

}  // namespace whereran
