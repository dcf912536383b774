#pragma once

#include "worker/tested_model.hpp"

/// Inputs with which a model takes other branches, as a merged decoder does for every token after the first.
namespace whereran::worker::inline outputs {

struct OtherBranch {
  /// As in "use_cache_branch = 1".
  std::string change;
  model::Inputs inputs;
  /// The names of the Ifs whose condition is that input alone.
  Strings ifs;
};

/// A decoder's other kind of step. And if the model has an If, one for each of the first few generated inputs that are
/// a single boolean.
std::vector<OtherBranch> other_branches(const TestedModel& tested);

}  // namespace whereran::worker::inline outputs
