#pragma once

#include <vector>

#include "rules/nodes/flow.hpp"

namespace whereran::rules::inline nodes {

/// For each node, whether it is harmless on the CPU: a small step that works out shapes, or prepares indices and masks
/// from the model's inputs, and never touches what the device has computed. `on_cpu` has an entry for each node.
std::vector<bool> find_shape_work(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu);

}  // namespace whereran::rules::inline nodes
