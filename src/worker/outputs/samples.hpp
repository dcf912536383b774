#pragma once

#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline outputs {

/// For a lock, and for the gate that is held to it: a few values of each numeric output. A lock leaves out one on which
/// two runs differ. It keeps only the shape of one that comes from given inputs, is blank, or may jump where it is
/// sampled.
std::vector<OutputSample> sample_outputs(const TestedModel& tested, const Tensors& first, const Tensors& last,
                                         const model::Graph* final_graph, const CheckPlan& plan);

}  // namespace whereran::worker::inline outputs
