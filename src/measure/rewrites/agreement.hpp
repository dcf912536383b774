#pragma once

#include <span>

#include "model/tensor.hpp"

/// Whether a rewrite alone gives what its node gives. With one node there is little rounding to allow for, so this is
/// much stricter than the rule for a model's outputs.
namespace whereran::measure {

struct Leeway {
  bool is_exact = true;
  /// The node magnifies the rounding errors of its inputs, as a sum that cancels does.
  bool magnifies = false;
  /// The node rounds a sum to an integer, so a few of its values may be one step off.
  bool rounds_to_steps = false;
  /// Infinite inputs give NaN inside the node, and what its activations make of that is up to the kernel.
  bool hides_nan = false;
};

struct Allowance {
  /// Of an exact rewrite: as a share of a value's size plus the tensor's RMS.
  double tolerance = 0;
  /// Of an inexact one: as a share of the whole tensor's norm.
  std::optional<double> share;
  bool allows_steps = false;
  /// The node's own outputs for inputs that are moved by a rounding error. Empty if that is no excuse.
  std::span<const model::Tensor> moved;
  /// A NaN of the node's is no answer that has to be kept.
  bool ignores_nan = false;
};

bool agree(std::span<const model::Tensor> actual, std::span<const model::Tensor> expected, const Allowance& allowance);

}  // namespace whereran::measure
