#pragma once

#include "client/timing/bench.hpp"

namespace whereran::client::inline timing {

/// The rounds of one length of prompt and one size of batch, with the cache in one place.
class GenerationRounds {
 public:
  /// `action` is Generate or GenerateOnDevice. The order's parts are the process's.
  GenerationRounds(protocol::Action action, protocol::GenerationOrder order)
      : action_(action), order_(std::move(order)) {}

  /// The first round is a warm-up, which counts only if it is too slow to repeat. False once a round has failed.
  bool run(SessionProcess& process);

  [[nodiscard]] int count() const { return static_cast<int>(rounds_.size()); }
  /// Why the cache cannot stay on the device.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  /// These need a count above 0.
  [[nodiscard]] GenerationTimes times() const;
  [[nodiscard]] const protocol::Generated& last() const { return rounds_.back(); }
  [[nodiscard]] std::optional<double> encoder_ms() const;

 private:
  protocol::Action action_;
  protocol::GenerationOrder order_;
  bool is_warm_ = false;
  bool has_failed_ = false;
  std::string refusal_;
  std::vector<protocol::Generated> rounds_;
};

/// Each subject is the parts of one model that generates tokens. They take turns. Returns the evidence with the
/// figures.
Evidence run_generations(const std::vector<Subject>& asked, const BenchPlan& plan, const Evidence& checked,
                         const os::Context& context);

}  // namespace whereran::client::inline timing
