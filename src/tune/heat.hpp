#pragma once

#include <memory>
#include <random>

#include "evidence/tuning.hpp"
#include "host/gpu_recorder.hpp"
#include "runtime/rig.hpp"

namespace whereran {

/// How every heat of one search is run.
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
  [[nodiscard]] Duel beside(const Tally& given) const;

  std::vector<Turn> turns;
  std::optional<uint64_t> host_bytes;
  std::optional<uint64_t> device_bytes;
};

/// A rig, and its turns in the heat that is under way.
class Lane {
 public:
  Lane(const CheckRequest& request, std::function<void()> on_life);

  /// Returns the usual run's milliseconds; 0 if one failed.
  double warm_up(int concurrency);
  void take_turn(const Pace& pace);
  void read_memory();

  Rig rig;
  Tally tally;
  std::optional<Arena> arena;

 private:
  std::optional<GpuRecorder> recorder_;
};

/// Gives the lanes turns in a new order each round, for at least `fewest_rounds`, and then until `deadline_ms` on the
/// monotonic clock. A lane for which `is_decided` says so gets no more. All are left paused.
void run_heat(Lane& given, std::vector<Lane*> lanes, const Pace& pace, size_t fewest_rounds, double deadline_ms,
              const std::function<bool(const std::vector<double>& ratios)>& is_decided);

}  // namespace whereran
