#pragma once

#include "worker/tested_model.hpp"

namespace whereran::worker::inline steps {

/// For a model whose generated inputs fail on `on_cpu`: the model with the first other choice of sizes at which that
/// session runs. Nothing if there is none, or the time for the search runs out.
std::optional<TestedModel> at_sizes_that_run(const TestedModel& tested, const Session& on_cpu,
                                             const std::function<void()>& on_try);

}  // namespace whereran::worker::inline steps
