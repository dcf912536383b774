#pragma once

#include <functional>
#include <string>

#include "model/graph.hpp"
#include "model/onnx/wire.hpp"

/// Writing a changed copy of a skeleton, node by node.
namespace whereran::model::inline edit {

/// Gets a node and its NodeProto, whose bodies are already edited, and writes into `graph` what takes its place.
using NodeEditor = std::function<void(const Node& node, std::string_view proto, wire::Writer& graph)>;

/// Each of the graph's nodes must have a name of its own, as in a skeleton.
std::string edit_nodes(const Graph& graph, const NodeEditor& edit);

/// A NodeProto with another name for its first input or output: the field kInput or kOutput.
std::string with_first_name(std::string_view proto, uint32_t field, const std::string& name);

/// An input of the graph, of any shape.
void add_input(wire::Writer& graph, const std::string& name, Element type);
/// One of ONNX's own operators, with one output.
void add_node(wire::Writer& graph, std::string_view op, const Strings& inputs, const std::string& output,
              const Strings& attributes = {});
void add_cast(wire::Writer& graph, const std::string& input, const std::string& output, Element type);

}  // namespace whereran::model::inline edit
