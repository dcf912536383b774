#pragma once

#include "measure/outputs/criteria.hpp"
#include "protocol/orders.hpp"
#include "worker/outputs/side_runs.hpp"

/// Whether one session gives the outputs of another that is in another process. Each runs on three sets of values in
/// the first shapes, on any other shapes, and on the first values again: a stale output fails that.
namespace whereran::worker::inline outputs {

/// The first of `earlier` that `outputs` lacks, or has with a difference that rounding does not explain.
std::optional<OutputDifference> first_changed_output(const TestedModel& tested, const Tensors& inputs,
                                                     const Tensors& outputs, const Tensors& earlier,
                                                     const measure::Criteria& criteria);

/// Writes the outputs that are the same in each run into `folder`.
OrtResult<protocol::SavedOutputs> save_outputs(const TestedModel& tested, const Session& session,
                                               const std::vector<InputRequest>& more_shapes, const std::string& folder);

/// Returns how they differ; empty if they do not.
OrtResult<std::string> check_outputs(const TestedModel& tested, const Session& session,
                                     const std::vector<InputRequest>& more_shapes, const protocol::SavedOutputs& saved);

}  // namespace whereran::worker::inline outputs
