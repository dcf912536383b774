#pragma once

#include "fixing/whole_comparer.hpp"

namespace whereran::fixing {

struct FixOrder {
  /// Its name in a folder of models.
  std::string name;
  /// The model's checks, one for each runtime.
  std::vector<SessionEvidence> checked;
  /// A fresh path for the result.
  std::string path;
  bool allows_inexact = false;
};

struct FixOutcome {
  /// Its path is the order's if a result was written there.
  FixedModel model;
  std::vector<NodeRewrite> rewrites;
  std::vector<LeftNode> left;
  /// The checks of that result, or else the order's.
  std::vector<SessionEvidence> checked;
};

/// Writes a result only if it is placed better, gives the same outputs, and on real hardware is not slower. Throws
/// InputError.
FixOutcome fix_model(const FixOrder& order, WholeComparer& comparer, const Machine& machine,
                     const os::Context& context);

}  // namespace whereran::fixing
