#pragma once

#include <functional>

#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline outputs {

/// A body of each side as a model of its own, with the inputs on which one of its outputs is wrong.
struct WrongBody {
  TestedModel tested;
  TestedModel reference;
  OutputDifference wrong;
  std::string reference_name;
  /// "the then_branch of choose", "step 3 of repeat"
  std::string place;
};

using Comparing = std::function<OutputDifference(model::Tensor actual, model::Tensor expected)>;

/// For an If or a Loop whose inputs are right and whose outputs are wrong: the branch that is taken, or the first step
/// that goes wrong from the reference's own state. Nothing if there is none, or the body cannot stand alone.
std::optional<WrongBody> find_wrong_body(const TestedModel& tested, const TestedModel& reference,
                                         const model::Node& node, const Comparing& compare);

}  // namespace whereran::worker::inline outputs
