#pragma once

#include <optional>

#include "model/graph.hpp"

namespace whereran::model {

/// The operations in one call of a node, from its values' shapes: 2 a multiply-add in matrix products, convolutions,
/// attention and recurrent layers, 1 an element elsewhere, and 0 for moving data. Nothing if a shape is unknown.
std::optional<double> estimate_arithmetic(const Graph& graph, const Node& node);

}  // namespace whereran::model
