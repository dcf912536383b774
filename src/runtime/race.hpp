#pragma once

#include <deque>

#include "measure/gpu_use.hpp"
#include "measure/series.hpp"
#include "runtime/bench.hpp"

namespace whereran {

/// Runs until the times settle, and notes in `level` how long that took. Returns the usual run's milliseconds; 0 if one
/// failed.
double warm_up(size_t shapes, Level& level, const std::function<std::optional<BurstResult>(const Burst&)>& run);

/// Every part of every contender under one load, in turns, so that what happens to the machine happens to them all.
class Race {
 public:
  /// `status` is kept up to date with what is under way.
  Race(std::deque<Contender>& contenders, const BenchPlan& plan, Level load, std::string& status);

  /// Adds a Level to each part that completed a run.
  void run();

  /// The time of a contender's pass over that of the first.
  [[nodiscard]] std::optional<Estimate> pass_ratio(const Contender& contender) const;

 private:
  struct Lane {
    Contender* contender;
    size_t part;
    Series series;
    Level level;
    double typical_ms = 0;
    std::optional<Window> steady;

    [[nodiscard]] const Contender::Part& own() const { return contender->parts[part]; }
  };

  std::optional<BurstResult> ask(Lane& lane, Burst burst);
  void take_turns();
  [[nodiscard]] bool is_over(size_t rounds);
  void open_loop(Lane& lane);
  void hold_steady(Lane& lane);
  [[nodiscard]] uint64_t fewest_runs(const Lane& lane) const;
  [[nodiscard]] std::vector<double> pass_times(const Contender& contender) const;

  std::deque<Contender>& contenders_;
  const BenchPlan& plan_;
  Level load_;
  std::string& status_;
  std::vector<Lane> lanes_;
  const Lane* last_asked_ = nullptr;
  double next_look_ms_ = 0;
};

}  // namespace whereran
