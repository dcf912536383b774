#pragma once

#include <functional>

#include "worker/tested_model.hpp"

namespace whereran::worker::inline steps {

/// How far an application would have got.
struct Startup {
  std::vector<ProviderAttempt> attempts;
  /// Why this runtime cannot run the model, even on the CPU.
  std::string load_error;
  std::optional<double> load_ms;
  std::optional<Created> created;
};

struct StartupPlan {
  /// Gets the attempts before and after each, because any may crash.
  std::function<void(const std::vector<ProviderAttempt>&)> on_attempts;
  /// See CheckPlan.
  bool has_other_runtimes = false;
  std::string save_optimised_to;
};

std::vector<ProviderAttempt> load_providers(const TestedModel& tested, const StartupPlan& plan);

/// Loads the providers, and makes a session from the user's own file as an application would: without any provider
/// that fails, and in the end on the CPU alone. Throws InputError if the model or an option is invalid.
Startup start_as_application(const TestedModel& tested, const StartupPlan& plan);

}  // namespace whereran::worker::inline steps
