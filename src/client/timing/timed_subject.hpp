#pragma once

#include "client/session_process.hpp"

namespace whereran::client::inline timing {

/// A model to time. Its session has been checked.
struct TimedModel {
  size_t session = 0;
  /// Its name as a part; empty for a model that stands alone.
  std::string name;
  std::vector<InputRequest> more_shapes;
  int runs_in_a_pass = 1;
};

/// What one process runs: a model, or all of a pipeline.
struct Subject {
  std::vector<TimedModel> models;
  /// Index into Evidence::pipelines.
  std::optional<size_t> pipeline;
};

/// A subject in its session process, and all that has been measured there.
class TimedSubject {
 public:
  struct Part {
    TimedModel model;
    const SessionEvidence* checked;
    /// As the last process loaded it.
    protocol::Reply loaded;
    Observations seen;
    /// Each with the providers that it had.
    std::vector<std::pair<Strings, ColdStart>> cold_starts;
    std::optional<Bench> bench;
    std::optional<DeviceUse> devices;
  };

  /// Leaves out the models that did not run in their check. `checked` must outlive this.
  TimedSubject(const Subject& subject, const std::vector<SessionEvidence>& checked, const os::Context& context,
               std::function<void()> on_life);

  /// Loads every part in a fresh process, in place of the one before.
  void start();
  /// The last start, for the timed runs. Each part gets its Bench.
  void start_for_timing();
  /// Measures its devices and memory.
  void describe();
  void stop();

  [[nodiscard]] bool is_alive() const { return process_ && process_->is_alive(); }
  /// Only between a start that worked and stop.
  [[nodiscard]] SessionProcess& process() { return *process_; }

  /// The sessions, with what was measured. What happened in this process replaces what the check saw: the figures are
  /// this process's, so the verdict must be.
  [[nodiscard]] std::vector<SessionEvidence> added_to(std::vector<SessionEvidence> sessions) const;

  std::vector<Part> parts;
  /// Nothing unless it is a pipeline of which no part that runs was left out.
  std::optional<size_t> pipeline;

 private:
  const os::Context& context_;
  std::function<void()> on_life_;
  std::unique_ptr<SessionProcess> process_;
  /// Of a process that has gone.
  std::optional<Failure> failure_;
};

}  // namespace whereran::client::inline timing
