#pragma once

#include "measure/outputs/criteria.hpp"
#include "worker/outputs/side_runs.hpp"

/// Holds tensors to their references, with more runs where the two alone do not decide.
namespace whereran::worker::inline outputs {

struct OutputPair {
  /// These have one type. The first has the name that the model under test gives it.
  model::Tensor actual;
  model::Tensor expected;
  measure::Criterion criterion;
  /// What the reference model gives on the CPU, under its own name, if that is not `expected`.
  std::optional<model::Tensor> on_cpu;
  /// Two runs on the CPU differed.
  bool is_random = false;
};

/// For each of `wanted`, its place in `offered`: by name if they share one, or else by position.
std::vector<std::optional<size_t>> pair_up(const Strings& wanted, const Strings& offered);
Strings names_in(const Tensors& tensors);

/// The sum of the relative errors that are beyond their tolerance.
double total_error(const std::vector<OutputPair>& pairs);

/// `final_graph` may be null, and must outlive the result.
measure::Criteria criteria_for(const TestedModel& tested, const model::Graph* final_graph);

/// One for each pair. Where two tensors differ, `reference`'s model is run with rounding errors, to see if that is why.
std::vector<OutputDifference> judge_pairs(const TestedModel& reference, const Tensors& inputs,
                                          const std::vector<OutputPair>& pairs);

/// The same for the tensors of these names, outputs or not, that both models give.
std::vector<OutputDifference> judge_inner(const TestedModel& tested, const TestedModel& reference, const Strings& names,
                                          const std::function<measure::Criterion(const model::Tensor&)>& criterion_of);

/// Judges each blank output of `tested`'s model by the nearest tensors that feed it and are not blank, beside the
/// CPU's. One for which those cannot be had keeps its doubt.
void judge_blank_by_feeders(const TestedModel& tested, const measure::Criteria& criteria,
                            std::vector<OutputDifference>& outputs);

}  // namespace whereran::worker::inline outputs
