#pragma once

#include "model/graph.hpp"
#include "model/tensor.hpp"

/// The body of an If or a Loop, as a model of its own.
namespace whereran::model::inline edit {

struct Body {
  /// Its GraphProto, which points into the graph that it is part of.
  std::string_view proto;
  Strings inputs;
  Strings outputs;
  /// What it reads from the main graph: tensors that are computed or given, and constants.
  Strings captured;
  Strings constants;
};

/// `node` is in the main graph, and has a body in this attribute.
Body body_of(const Graph& graph, const Node& node, std::string_view attribute);

/// `inputs` give the names, types and ranks of the body's own inputs and of those that it captures.
std::string body_as_model(const Graph& graph, const Body& body, const std::vector<Tensor>& inputs);

}  // namespace whereran::model::inline edit
