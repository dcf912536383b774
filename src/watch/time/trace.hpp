#pragma once

#include <set>

#include "os/file.hpp"
#include "watch/time/timeline.hpp"

namespace whereran::watch::inline time {

/// Streams spans to a file in Chrome's trace event format, which Perfetto opens.
class Trace {
 public:
  static constexpr uint64_t kMostSpans = 1'000'000;

  /// Throws InputError if the file cannot be made.
  explicit Trace(const std::string& path) : file_(path) {}

  /// Times count from `start`.
  void add(const Timeline::Span& span, std::string_view name, uint64_t start);
  void name_process(int pid, std::string_view name);

  /// Returns whether spans were left out. Throws InputError if any write failed.
  bool finish();

 private:
  void append(const std::string& event);

  os::PendingFile file_;
  std::string buffer_ = R"({"displayTimeUnit":"ms","traceEvents":[)";
  std::string_view separator_ = "\n";
  std::exception_ptr failure_;
  uint64_t spans_ = 0;
};

}  // namespace whereran::watch::inline time
