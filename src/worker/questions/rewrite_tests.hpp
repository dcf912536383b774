#pragma once

#include "protocol/questions.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline questions {

/// Runs a rewrite alone beside its node. Returns how they differ; empty if they do not. `captured` has the values that
/// reach the node in the whole model, where those could be read.
std::string test_rewrite(const TestedModel& tested, const protocol::Question& question, const Tensors& captured);

}  // namespace whereran::worker::inline questions
