#pragma once

#include "evidence/bench.hpp"

/// What passes between whereran and a runner: a worker that keeps its sessions, and runs them when it is told to.
namespace whereran {

/// A stretch of runs, which cycle through the shapes. It ends after `runs`, if that is not 0, and else with the first
/// whole cycle after `milliseconds`.
struct Burst {
  int concurrency = 1;
  uint64_t runs = 0;
  double milliseconds = 0;
  /// Runs that are made first, and not timed.
  uint64_t lead_in = 0;
  /// An open loop has this many arrivals a second.
  std::optional<double> rate;
  uint64_t seed = 0;
};

struct BurstResult {
  /// In the order in which they started, or were due to.
  std::vector<uint64_t> nanoseconds;
  double wall_ms = 0;
  double cpu_ms = 0;
  /// From the first timed run's start to the last one's end; and the runs in that span, with untimed ones in part.
  double span_ms = 0;
  double runs_in_span = 0;
  /// In an open loop: the time in runs, without that spent waiting for a thread.
  double serving_ms = 0;
  uint64_t unserved = 0;
};

enum class Task : uint8_t {
  /// Makes the next session, and runs it once.
  Load,
  Run,
  /// With the first shapes alone: from and to the host, or with the tensors left on the device.
  RunFirstShapes,
  RunOnDevice,
  /// Looks at its own devices and memory.
  Describe,
  /// See runtime/output_trials.hpp.
  SaveOutputs,
  CheckOutputs
};
constexpr auto names_of(Task /*tag*/) {
  return std::array{"load", "run", "run-first-shapes", "run-on-device", "describe", "save-outputs", "check-outputs"};
}

struct SavedOutputs {
  std::string folder;
  /// The provider options that they were made with set the tolerance, so a coarser option gets no wider one.
  std::vector<ProviderChoice> providers;
  /// Which sets of inputs have outputs there. Empty if none is the same in each run.
  std::vector<size_t> sets;
  /// Other values in the inputs gave other outputs, so a stale one would show.
  bool follow_inputs = false;
};

struct Order {
  Task task = Task::Run;
  /// Which of its sessions.
  size_t part = 0;
  Burst burst;
  /// For Load. The request has the first shapes.
  std::optional<CheckRequest> request;
  std::vector<InputRequest> more_shapes;
  /// For CheckOutputs; and for SaveOutputs, its folder.
  std::optional<SavedOutputs> saved;
};

struct Feeding {
  std::string shapes;
  /// The size of its batch.
  uint64_t items = 1;
};

struct Reply {
  /// If not, the part's Observations say why; or for RunOnDevice and CheckOutputs, `refusal` does.
  bool is_done = false;
  std::string refusal;
  BurstResult runs;
  /// For Load.
  ColdStart cold_start;
  std::vector<Feeding> feedings;
  uint64_t copied_bytes = 0;
  Strings outputs;
  std::optional<SavedOutputs> saved;
  /// For Describe.
  std::optional<Arena> arena;
  std::optional<uint64_t> peak_rss_bytes;
  Strings cache_written;
};

}  // namespace whereran
