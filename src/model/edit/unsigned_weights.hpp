#pragma once

#include <optional>
#include <string>

#include "model/graph.hpp"

namespace whereran::model::inline edit {

/// On an x86 CPU without VNNI, ORT's kernels for uint8 times int8 overflow, because they add pairs of products in 16
/// bits. Those for uint8 times uint8 do not. This gives a skeleton whose integer products compute the same from uint8
/// weights. Nothing if the model has no such product, and no quantizer that ORT could fuse into one.
std::optional<std::string> with_unsigned_weights(const Graph& graph);

}  // namespace whereran::model::inline edit
