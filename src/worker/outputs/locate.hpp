#pragma once

#include <functional>

#include "measure/outputs/criteria.hpp"
#include "worker/tested_model.hpp"

namespace whereran::worker::inline outputs {

/// An inner tensor that should be 0 is rounding noise, which has no size to be relative to.
constexpr double kLeastInnerSize = 1e-3;

struct WrongNode {
  std::string name;
  std::string op;
  /// See Comparison.
  bool changed_fusion = false;
  bool hid_fault = false;
  std::string place;
};

/// Looks for the first node that makes `wrong` differ from what `reference`, which may be `tested` itself, gives on the
/// CPU. It holds one session at a time, and a bounded share of the tensors. `final_graph` may be null. The name is
/// empty if the search failed, and there is nothing if the models allow none.
std::optional<WrongNode> locate_divergence(const TestedModel& tested, const TestedModel& reference,
                                           const OutputDifference& wrong, const std::string& reference_name,
                                           const std::function<measure::Criterion(const model::Tensor&)>& criterion_of,
                                           const model::Graph* final_graph);

}  // namespace whereran::worker::inline outputs
