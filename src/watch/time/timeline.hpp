#pragma once

#include <functional>
#include <map>
#include <vector>

#include "evidence/watch.hpp"
#include "hook/protocol.hpp"
#include "measure/statistics/histogram.hpp"

namespace whereran::watch::inline time {

/// Splits wall time among the spans of all threads and processes, so that the parts add up. A moment goes to inference
/// if any run is under way, else to loading, else to waiting for the watcher, else to the stages that threads are in.
/// Runs share it equally, and so do the threads' innermost stages. Times are in nanoseconds.
class Timeline {
 public:
  /// What a part has of each slice, up to the last that it has any of.
  using Slices = std::vector<double>;

  struct Runs {
    std::optional<uint64_t> first;
    measure::Histogram later;
    /// For a decoder, by DecoderStep.
    std::array<measure::Histogram, 2> steps;
    uint64_t failed = 0;
    uint64_t failed_in_a_row = 0;
    double wall = 0;
    Slices slices;
  };

  struct Stage {
    uint64_t count = 0;
    double wall = 0;
    Slices slices;
    /// While any thread was in it, and the part of that with a run of its own under way.
    uint64_t total = 0;
    uint64_t in_models = 0;
  };

  struct Span {
    /// Its Begin, with the time of its end.
    hook::Event event;
    /// It overlaps others on its thread, and does not nest in them.
    bool is_astray = false;
  };

  explicit Timeline(uint64_t start, std::function<void(const Span&)> on_span = {})
      : start_(start), cursor_(start), on_span_(std::move(on_span)) {}

  /// One that is earlier than the last counts for the split as though it were not.
  void take(const hook::Event& event);

  /// Ends its spans, which count as no runs.
  void end_process(uint32_t process, uint64_t time);

  /// The spans that have begun and not ended.
  [[nodiscard]] const std::vector<hook::Event>& open() const { return open_; }

  void advance(uint64_t time);

  /// Frees a session's number. Its time then counts as other time.
  void forget(uint16_t subject);

  [[nodiscard]] uint64_t wall() const { return cursor_ - start_; }
  [[nodiscard]] uint64_t start_up() const { return start_up_; }
  [[nodiscard]] uint64_t loading() const { return loading_; }
  [[nodiscard]] uint64_t held() const { return held_; }
  [[nodiscard]] uint64_t other() const { return other_; }
  /// Of those four.
  [[nodiscard]] const Slices& slices(Spent on) const { return slices_.at(static_cast<size_t>(on)); }
  /// The length of one. It doubles whenever the wall time needs more than 256.
  [[nodiscard]] uint64_t slice() const { return slice_; }
  [[nodiscard]] const Runs& runs(uint16_t subject) const;
  [[nodiscard]] const std::map<uint16_t, Stage>& stages() const { return stages_; }
  [[nodiscard]] uint64_t lost_spans() const { return lost_spans_; }

 private:
  void count(const hook::Event& begin, int change);
  void spread(Slices& slices, uint64_t from, double share) const;
  void widen_slices();
  void close(size_t index, uint64_t time);
  const std::vector<uint16_t>& innermost_stages();
  void add_to_stage_totals(uint64_t nanoseconds);

  uint64_t start_;
  uint64_t cursor_;
  std::function<void(const Span&)> on_span_;
  std::vector<hook::Event> open_;
  /// How many spans are open: runs by their session, and the rest.
  std::map<uint16_t, int> running_;
  int all_running_ = 0;
  int loads_ = 0;
  int waits_ = 0;
  std::optional<std::vector<uint16_t>> innermost_;
  /// By process and thread: how often each stage is open there, and how many runs are.
  using Thread = std::pair<uint32_t, uint32_t>;
  std::map<Thread, std::map<uint16_t, int>> open_stages_;
  std::vector<Thread> running_threads_;
  bool has_started_ = false;
  uint64_t start_up_ = 0;
  uint64_t loading_ = 0;
  uint64_t held_ = 0;
  uint64_t other_ = 0;
  uint64_t lost_spans_ = 0;
  uint64_t slice_ = 100'000;
  std::array<Slices, names_of(Spent{}).size()> slices_;
  std::map<uint16_t, Runs> runs_;
  std::map<uint16_t, Stage> stages_;
};

/// Adds them, as milliseconds.
void add_slices(const Timeline::Slices& slices, TimePart& part);

}  // namespace whereran::watch::inline time
