#include "model/edit/body_model.hpp"

#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"

namespace whereran::model::inline edit {
namespace {

std::string_view field_of(std::string_view message, uint32_t number) {
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->is_bytes(number)) return field->bytes;
  }
  return {};
}

std::string declaration_of(const Tensor& input) {
  wire::Writer shape;
  for (size_t axis = 0; axis < input.dims.size(); ++axis) shape.bytes(onnx::type::kDim, "");
  wire::Writer tensor;
  tensor.integer(onnx::type::kElement, static_cast<uint64_t>(input.type)).bytes(onnx::type::kShape, shape.str());
  return wire::Writer()
      .bytes(onnx::value_info::kName, input.name)
      .bytes(onnx::value_info::kType, wire::Writer().bytes(onnx::type::kTensor, tensor.str()).str())
      .take();
}

}  // namespace

Body body_of(const Graph& graph, const Node& node, std::string_view attribute) {
  const Attribute* holder = node.attribute(attribute);
  Body body{holder != nullptr ? field_of(holder->proto, onnx::attribute::kGraph) : std::string_view()};
  for (wire::Reader reader(body.proto); const auto field = reader.next();) {
    if (!field->is_bytes(onnx::graph::kInput) && !field->is_bytes(onnx::graph::kOutput)) continue;
    (field->number == onnx::graph::kInput ? body.inputs : body.outputs)
        .emplace_back(field_of(field->bytes, onnx::value_info::kName));
  }
  const std::string path = fmt("{}/{}", node.name, attribute);
  for (const Node& inner : graph.nodes) {
    if (inner.subgraph != path && !inner.subgraph.starts_with(path + "/")) continue;
    for (const size_t index : inner.inputs) {
      // The main graph's values are declared first, so a body's own value of the same name is another.
      if (index == kOmitted || graph.value_by_name.at(graph.values[index].name) != index) continue;
      const Value& value = graph.values[index];
      if (value.source == Source::Constant) add_unique(body.constants, value.name);
      if (value.source == Source::Input || (value.producer != kOmitted && graph.nodes[value.producer].subgraph.empty()))
        add_unique(body.captured, value.name);
    }
  }
  return body;
}

std::string body_as_model(const Graph& graph, const Body& body, const std::vector<Tensor>& inputs) {
  wire::Writer model;
  wire::Writer main;
  for (wire::Reader reader(*graph.bytes); const auto field = reader.next();) {
    if (!field->is_bytes(onnx::model::kGraph)) {
      model.raw(field->whole);
      continue;
    }
    for (wire::Reader parts(field->bytes); const auto part = parts.next();) {
      const bool is_node = part->is_bytes(onnx::graph::kNode);
      if ((is_node || part->is_bytes(onnx::graph::kInitializer)) &&
          has(body.constants, field_of(part->bytes, is_node ? onnx::node::kOutput : onnx::tensor::kName)))
        main.raw(part->whole);
    }
  }
  for (wire::Reader reader(body.proto); const auto field = reader.next();) {
    if (field->number != onnx::graph::kInput) main.raw(field->whole);
  }
  for (const Tensor& input : inputs) main.bytes(onnx::graph::kInput, declaration_of(input));
  return model.bytes(onnx::model::kGraph, main.str()).take();
}

}  // namespace whereran::model::inline edit
