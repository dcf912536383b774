#include "model/edit/node_editing.hpp"

#include "model/edit/lone_node.hpp"
#include "model/onnx/fields.hpp"

namespace whereran::model::inline edit {
namespace {

class NodeWalker {
 public:
  NodeWalker(const Graph& graph, const NodeEditor& edit) : edit_(edit) {
    for (const Node& node : graph.nodes) by_name_[node.name] = &node;
  }

  /// A model or an attribute, with each graph that it holds in these fields edited.
  [[nodiscard]] std::string holder(std::string_view bytes, uint32_t graph_field, uint32_t other_field) const {
    wire::Writer out;
    for (wire::Reader reader(bytes); const auto field = reader.next();) {
      const bool is_graph = field->is_bytes(graph_field) || field->is_bytes(other_field);
      is_graph ? out.bytes(field->number, graph(field->bytes)) : out.raw(field->whole);
    }
    return out.take();
  }

 private:
  [[nodiscard]] std::string graph(std::string_view bytes) const {
    wire::Writer out;
    for (wire::Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::graph::kNode)) {
        node(field->bytes, out);
      } else {
        out.raw(field->whole);
      }
    }
    return out.take();
  }

  void node(std::string_view bytes, wire::Writer& graph) const {
    const Node* known = nullptr;
    wire::Writer proto;
    for (wire::Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::node::kName) && by_name_.contains(field->bytes)) known = by_name_.at(field->bytes);
      if (field->is_bytes(onnx::node::kAttribute)) {
        proto.bytes(field->number, holder(field->bytes, onnx::attribute::kGraph, onnx::attribute::kGraphs));
      } else {
        proto.raw(field->whole);
      }
    }
    // A Graph has no Constant nodes.
    if (known == nullptr) {
      graph.bytes(onnx::graph::kNode, proto.str());
    } else {
      edit_(*known, proto.str(), graph);
    }
  }

  const NodeEditor& edit_;
  std::unordered_map<std::string_view, const Node*> by_name_;
};

}  // namespace

std::string edit_nodes(const Graph& graph, const NodeEditor& edit) {
  return NodeWalker(graph, edit).holder(*graph.bytes, onnx::model::kGraph, onnx::model::kGraph);
}

std::string with_first_name(std::string_view proto, uint32_t field, const std::string& name) {
  wire::Writer changed;
  bool is_first = true;
  for (wire::Reader reader(proto); const auto own = reader.next();)
    own->is_bytes(field) && std::exchange(is_first, false) ? changed.bytes(field, name) : changed.raw(own->whole);
  return changed.take();
}

void add_input(wire::Writer& graph, const std::string& name, Element type) {
  const std::string tensor = wire::Writer().integer(onnx::type::kElement, static_cast<uint64_t>(type)).take();
  graph.bytes(onnx::graph::kInput,
              wire::Writer()
                  .bytes(onnx::value_info::kName, name)
                  .bytes(onnx::value_info::kType, wire::Writer().bytes(onnx::type::kTensor, tensor).str())
                  .str());
}

void add_node(wire::Writer& graph, std::string_view op, const Strings& inputs, const std::string& output,
              const Strings& attributes) {
  wire::Writer node;
  for (const auto& input : inputs) node.bytes(onnx::node::kInput, input);
  node.bytes(onnx::node::kOutput, output).bytes(onnx::node::kOp, op);
  for (const auto& attribute : attributes) node.bytes(onnx::node::kAttribute, attribute);
  graph.bytes(onnx::graph::kNode, node.str());
}

void add_cast(wire::Writer& graph, const std::string& input, const std::string& output, Element type) {
  add_node(graph, "Cast", {input}, output, {integer_setting("to", static_cast<int64_t>(type)).proto});
}

}  // namespace whereran::model::inline edit
