#include "model/edit/changed_model.hpp"

#include "model/edit/node_editing.hpp"
#include "model/onnx/fields.hpp"

namespace whereran::model::inline edit {
namespace {

void write_changed(const Graph& graph, const Node& node, const NodeChange& change, wire::Writer& out) {
  const auto& [before, after, result] = change;
  const auto name_of_value = [&](size_t value) { return value == kOmitted ? "" : graph.values[value].name; };
  wire::Writer proto;
  bool is_retyped = false;
  for (size_t slot = 0; slot < std::min(after.inputs.size(), node.inputs.size()); ++slot) {
    std::string input = after.inputs[slot] ? name_of_value(node.inputs[slot]) : "";
    if (after.inputs[slot] && after.inputs[slot]->type != before.inputs[slot]->type) {
      const std::string cast = fmt("{}/whereran/in{}", node.name, slot);
      add_cast(out, std::exchange(input, cast), cast, after.inputs[slot]->type);
      is_retyped = true;
    }
    proto.bytes(onnx::node::kInput, input);
  }
  const bool names_type = std::ranges::any_of(before.attributes, [](const LoneNode::Setting& attribute) {
    return is_one_of(attribute.name, {"to", "dtype", "output_dtype", "value"});
  });
  const bool casts_back = (is_retyped || names_type) && result != Element::Unknown;
  const std::string own_result = node.name + "/whereran/out";
  for (size_t slot = 0; slot < std::min(after.outputs.size(), node.outputs.size()); ++slot)
    proto.bytes(onnx::node::kOutput, slot == 0 && casts_back ? own_result : name_of_value(node.outputs[slot]));
  proto.bytes(onnx::node::kName, node.name).bytes(onnx::node::kOp, node.op).bytes(onnx::node::kDomain, node.domain);
  for (const LoneNode::Setting& attribute : after.attributes) proto.bytes(onnx::node::kAttribute, attribute.proto);
  out.bytes(onnx::graph::kNode, proto.str());
  if (casts_back) add_cast(out, own_result, name_of_value(node.outputs[0]), result);
}

}  // namespace

std::string with_changes(const Graph& graph, const std::map<std::string, NodeChange>& nodes) {
  return edit_nodes(graph, [&](const Node& node, std::string_view proto, wire::Writer& out) {
    if (nodes.contains(node.name) && !node.has_body) {
      write_changed(graph, node, nodes.at(node.name), out);
    } else {
      out.bytes(onnx::graph::kNode, proto);
    }
  });
}

}  // namespace whereran::model::inline edit
