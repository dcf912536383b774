#pragma once

#include "runtime/runner.hpp"

namespace whereran {

/// One model with one set-up, loaded in a runner of its own. Whatever goes wrong, from a provider that drops out to a
/// crash, ends it with a reason. An interrupt throws InputError.
class Rig {
 public:
  Rig(const CheckRequest& request, std::vector<InputRequest> more_shapes, std::function<void()> on_life);

  /// Nothing if it has failed, now or before.
  std::optional<Reply> ask(Order order);
  /// Ends it unless it gives these outputs.
  void require_outputs(const SavedOutputs& saved);

  [[nodiscard]] bool is_alive() const { return runner_.has_value(); }
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  [[nodiscard]] int pid() const { return runner_->pid(); }
  void pause() {
    if (runner_) runner_->pause();
  }

  /// From loading it.
  ColdStart cold_start;
  Strings outputs;

 private:
  void fail(const std::string& trouble);

  std::vector<InputRequest> more_shapes_;
  std::optional<Runner> runner_;
  std::string trouble_;
};

}  // namespace whereran
