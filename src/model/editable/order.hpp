#pragma once

#include "model/editable/editable.hpp"

namespace whereran::model::editable {

/// Puts each node after those whose outputs it or its bodies read. ONNX requires that, but ORT loads any order. Nodes
/// that are in such an order stay as they are.
void sort_nodes(std::vector<Node>& nodes);

}  // namespace whereran::model::editable
