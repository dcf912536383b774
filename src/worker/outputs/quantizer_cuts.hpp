#pragma once

#include "worker/tested_model.hpp"

namespace whereran::worker::inline outputs {

/// Two models whose quantizers all read the reference's values, from new inputs. A quantizer turns a rounding error
/// into a whole step, and a chain of them into noise that can hide a fault. Here no error passes through one.
struct CutModels {
  TestedModel tested;
  TestedModel reference;
  /// What the quantizers read before, in the order of the nodes.
  Strings tensors;
};

/// Nothing unless they share such tensors, and those fit in memory.
std::optional<CutModels> cut_at_quantizers(const TestedModel& tested, const TestedModel& reference);

}  // namespace whereran::worker::inline outputs
