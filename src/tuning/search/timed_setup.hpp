#pragma once

#include "client/timing/scheduler.hpp"
#include "evidence/tuning.hpp"

namespace whereran::tuning::inline search {

/// How the set-ups of one search are timed.
struct Pace {
  Goal goal = Goal::P95;
  int concurrency = 1;
  /// Of one turn.
  double turn_ms = 0;
  /// An untimed run comes before each turn.
  bool has_lead_in = true;
};

/// One set-up's turns, and its peak memory.
struct Tally {
  struct Turn {
    /// What the goal is judged by: less is better.
    double score = 0;
    std::vector<double> times_ms;
    double span_ms = 0;
    double runs_in_span = 0;
  };

  /// Adds those of another process with the same set-up.
  void absorb(const Tally& other);
  /// These turns beside as many of `given`'s. A duel needs one.
  [[nodiscard]] std::vector<double> ratios_to(const Tally& given) const;
  [[nodiscard]] SideBySide beside(const Tally& given) const;

  std::vector<Turn> turns;
  std::optional<uint64_t> host_bytes;
  std::optional<uint64_t> device_bytes;
};

/// One set-up in a process of its own, and its turns in the comparison that is under way.
class TimedSetup {
 public:
  TimedSetup(const SessionSpec& spec, const os::Context& context, std::function<void()> on_life);

  /// Returns the usual run's milliseconds; 0 if one failed.
  double warm_up(int concurrency);
  void take_turn(client::Scheduler& scheduler, const Pace& pace);
  void read_memory();

  client::SessionProcess process;
  Strings outputs;
  Tally tally;
  std::optional<Arena> arena;
};

/// Gives the set-ups turns, for at least `fewest_rounds`, and then until `deadline_ms` on the
/// monotonic clock. One for which `is_decided` says so gets no more. All are left paused.
void time_side_by_side(TimedSetup& given, std::vector<TimedSetup*> lanes, const Pace& pace, size_t fewest_rounds,
                       double deadline_ms, const std::function<bool(const std::vector<double>& ratios)>& is_decided);

}  // namespace whereran::tuning::inline search
