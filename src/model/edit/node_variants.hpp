#pragma once

#include <vector>

#include "model/edit/lone_node.hpp"

namespace whereran::model::inline edit {

struct NodeVariant {
  ProbeChange change;
  LoneNode node;
};

/// The nearest first.
std::vector<NodeVariant> at_other_opsets(const LoneNode& node);

/// The node changed in one way at a time, likeliest cure first, and then in two ways. Some will not be valid ONNX.
std::vector<NodeVariant> variants_of(const LoneNode& node);

}  // namespace whereran::model::inline edit
