#pragma once

#include <chrono>
#include <thread>

namespace whereran::os {

/// The same in every process.
inline uint64_t monotonic_ns() {
  return static_cast<uint64_t>(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}
inline double monotonic_ms() { return static_cast<double>(monotonic_ns()) / 1e6; }

/// Since 1970, as files have it.
inline int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline void sleep_ms(double milliseconds) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

/// Milliseconds since it was made.
class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const { return monotonic_ms() - start_; }

 private:
  double start_ = monotonic_ms();
};

}  // namespace whereran::os
