#pragma once

#include "client/session_process.hpp"
#include "measure/load.hpp"

namespace whereran::client::inline timing {

std::vector<double> milliseconds_of(const measure::BurstResult& runs);

/// Gives session processes turns, so that what happens to the machine happens to them all. Only the one whose turn it
/// is gets the cores. The processes must outlive this, and are left paused.
class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(Scheduler&&) = delete;
  ~Scheduler() {
    if (last_ != nullptr) last_->pause();
  }

  /// One turn. Nothing if the process has failed.
  std::optional<measure::BurstResult> run(SessionProcess& process, size_t part, const measure::Burst& burst);

  /// Runs until the times settle, and notes in `level` how long that took. Returns the usual run's milliseconds; 0 if
  /// one failed.
  double warm_up(SessionProcess& process, size_t part, size_t shapes, Level& level);

  /// Calls `take_turn` for each of `count` lanes, round after round, in orders in which none keeps its place or its
  /// neighbour.
  static void take_turns(size_t count, const std::function<bool(size_t round)>& is_over,
                         const std::function<void(size_t lane, size_t round)>& take_turn);

 private:
  SessionProcess* last_ = nullptr;
};

}  // namespace whereran::client::inline timing
