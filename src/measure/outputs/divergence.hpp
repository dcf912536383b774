#pragma once

#include <functional>

#include "model/graph.hpp"

namespace whereran::measure::inline outputs {

/// What reading one tensor out, on both sides, showed.
struct Look {
  /// False if a side does not have it.
  bool is_compared = false;
  bool differs = false;
  /// On the side under test. Masks hold minus infinity by design, so the second leaves that out.
  bool is_not_finite = false;
  bool has_overflowed = false;
};

/// Indices are into Graph::values.
struct DivergenceSearch {
  const model::Graph& graph;
  /// The output that is wrong, and whether it has infinities or NaNs that the reference lacks.
  size_t output = 0;
  bool follows_non_finite = false;
  /// For each value: its size, whether both sides have it, and whether ORT's optimiser has left it as it is.
  std::vector<double> bytes;
  std::vector<bool> is_shared;
  std::vector<bool> survives;
  /// The most to read out at once. A larger tensor is read alone.
  double budget_bytes = 0;
  /// Runs both sides with these values as outputs. Nothing if that fails.
  std::function<std::optional<std::vector<Look>>(const std::vector<size_t>& values)> expose;
};

struct Divergence {
  /// Index into Graph::nodes. Nothing if a run failed, or the search ran out of rounds.
  std::optional<size_t> node;
  /// The answer rests on tensors that fusion had removed.
  bool changed_fusion = false;
  /// Reading out that node's tensor makes the fault vanish.
  bool hid_fault = false;
};

/// Finds a node whose output is wrong although its inputs are right, by narrowing down from the output.
Divergence find_divergence(const DivergenceSearch& search);

}  // namespace whereran::measure::inline outputs
