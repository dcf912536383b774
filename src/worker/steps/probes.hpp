#pragma once

#include "worker/steps/survey.hpp"

namespace whereran::worker::inline steps {

/// Do the providers take the one node of this model?
Taken offer(const TestedModel& tested, const std::string& model);

/// Asks the providers about each kind of node that was left on the CPU: alone, and then in variants, until one is
/// taken. Each such change is then tried on the whole model. Each answer is sent as it comes. `outputs` are those that
/// a change must keep. Without them, nothing is run.
Survey probe_cpu_nodes(const TestedModel& tested, Survey survey, const std::vector<model::Tensor>& outputs = {});

}  // namespace whereran::worker::inline steps
