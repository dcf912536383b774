#pragma once

#include <deque>

#include "client/timing/bench.hpp"
#include "client/timing/scheduler.hpp"
#include "measure/statistics/gpu_use.hpp"
#include "measure/statistics/series.hpp"

namespace whereran::client::inline timing {

/// Every part of every subject under one load, in turns.
class TimedLoad {
 public:
  /// `status` is kept up to date with what is under way.
  TimedLoad(std::deque<TimedSubject>& subjects, const BenchPlan& plan, Level load, std::string& status);

  /// Adds a Level to each part that completed a run.
  void run();

  /// The time of a subject's pass over that of the first.
  [[nodiscard]] std::optional<Estimate> pass_ratio(const TimedSubject& subject) const;

 private:
  struct Lane {
    TimedSubject* subject;
    size_t part;
    measure::Series series;
    Level level;
    double typical_ms = 0;
    std::optional<measure::Window> steady;

    [[nodiscard]] TimedSubject::Part& own() const { return subject->parts[part]; }
  };

  std::optional<measure::BurstResult> ask(Lane& lane, measure::Burst burst);
  void take_turns();
  [[nodiscard]] bool is_over(size_t rounds);
  void open_loop(Lane& lane);
  void hold_steady(Lane& lane);
  [[nodiscard]] uint64_t fewest_runs(const Lane& lane) const;
  [[nodiscard]] std::vector<double> pass_times(const TimedSubject& subject) const;

  std::deque<TimedSubject>& subjects_;
  const BenchPlan& plan_;
  Level load_;
  std::string& status_;
  std::vector<Lane> lanes_;
  Scheduler scheduler_;
  double next_look_ms_ = 0;
};

}  // namespace whereran::client::inline timing
