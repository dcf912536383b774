#pragma once

#include "os/descriptor.hpp"
#include "watch/time/timeline.hpp"

namespace whereran::watch::inline time {

/// Makes the ring, and reads it.
class RingReader {
 public:
  RingReader();
  RingReader(RingReader&&) = delete;
  ~RingReader();

  /// For the hook to map. Its size is sealed.
  [[nodiscard]] int descriptor() const { return memory_.get(); }

  /// Gives the timeline all that has been written, and returns how many events that was.
  uint64_t drain(Timeline& timeline);

  [[nodiscard]] uint64_t lost_spans() const { return ring_->lost_spans + skipped_; }
  [[nodiscard]] uint64_t lost_sessions() const { return ring_->lost_sessions; }

 private:
  os::Descriptor memory_;
  hook::Ring* ring_;
  uint64_t tail_ = 0;
  /// Since when the next slot has been taken and not filled.
  std::optional<uint64_t> stuck_since_;
  uint64_t skipped_ = 0;
};

}  // namespace whereran::watch::inline time
