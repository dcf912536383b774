#pragma once

#include <functional>
#include <string>

#include "model/lineage.hpp"

namespace whereran::model::inline edit {

/// Two models that differ only in this get opposite errors in their first runs, their second runs, and so on.
enum class NoiseSign : uint8_t { Plus, Minus };

/// The largest relative error to give a node's values. Its second argument is the node's own arithmetic.
using NoiseLevel = std::function<double(const Node&, Arithmetic)>;

/// The model of a skeleton's graph, with a random relative error in each real tensor that a node rounds, and in the
/// input of each node that magnifies such errors. Every run draws new errors, and every session the same ones.
std::string with_rounding_noise(const Graph& graph, const NoiseLevel& level, NoiseSign sign);

}  // namespace whereran::model::inline edit
