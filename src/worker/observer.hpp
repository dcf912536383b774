#pragma once

#include "worker/steps/startup.hpp"

namespace whereran::worker {

/// Owns what has been seen of one model. It runs the steps that every job starts with, and sends each change at once,
/// so that a crash loses only the step that was under way.
class Observer {
 public:
  explicit Observer(TestedModel tested, bool has_other_runtimes = false);

  /// With the providers that have loaded.
  [[nodiscard]] const TestedModel& tested() const { return tested_; }
  [[nodiscard]] const Observations& seen() const { return seen_; }
  void note(const std::function<void(Observations&)>& change);
  void add_gaps(const Strings& gaps);

  /// The same model, with other sizes for its inputs.
  void resize(const TestedModel& resized);

  void load_providers();
  /// Nothing if this runtime cannot run the model.
  std::optional<Created> start_as_application(const std::string& save_optimised_to = "");

 private:
  void take(const std::vector<ProviderAttempt>& attempts);

  TestedModel tested_;
  StartupPlan plan_;
  Observations seen_;
};

}  // namespace whereran::worker
