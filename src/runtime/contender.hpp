#pragma once

#include <memory>

#include "host/gpu_recorder.hpp"
#include "runtime/runner.hpp"

namespace whereran {

/// A model to time. Its session has been checked.
struct Entrant {
  size_t session = 0;
  /// Its name as a part; empty for a model that stands alone.
  std::string name;
  std::vector<InputRequest> more_shapes;
  int runs_in_a_pass = 1;
};

/// What one process runs: a model, or all of a pipeline.
struct Subject {
  std::vector<Entrant> entrants;
  /// Index into Evidence::pipelines.
  std::optional<size_t> pipeline;
};

/// A subject in its runner. Whatever happens to the runner goes into its sessions' evidence, where it outranks what the
/// check saw: the figures are the runner's, so the verdict must be.
class Contender {
 public:
  struct Part {
    Entrant entrant;
    SessionEvidence* evidence;
    std::vector<Feeding> feedings;
    uint64_t copied_bytes = 0;
    /// As the last runner loaded it.
    Observations seen;
    /// Each with the providers that it had.
    std::vector<std::pair<Strings, ColdStart>> cold_starts;
  };

  /// Leaves out the models that did not run in their check.
  Contender(const Subject& subject, Evidence& evidence, std::function<void()> on_life);

  /// Loads every part in a fresh process, in place of the one before.
  void start();
  void stop();
  /// The last start, for the timed runs. Each part's evidence gets its Bench.
  void enter();
  /// Nothing if it has failed, now or before.
  std::optional<Reply> ask(Task task, size_t part, const Burst& burst = {});
  /// Records its devices and memory.
  void describe();

  [[nodiscard]] bool is_alive() const { return runner_ && !has_failed_; }
  [[nodiscard]] int pid() const { return runner_->pid(); }
  [[nodiscard]] const std::vector<GpuLoad>& gpu_looks() { return recorder_->looks(); }
  void pause() {
    if (is_alive()) runner_->pause();
  }

  std::vector<Part> parts;
  /// Null unless it is a pipeline of which no part that runs was left out.
  Pipeline* pipeline = nullptr;

 private:
  std::optional<Reply> ask(const Order& order);

  std::function<void()> on_life_;
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<GpuRecorder> recorder_;
  bool has_failed_ = false;
};

}  // namespace whereran
