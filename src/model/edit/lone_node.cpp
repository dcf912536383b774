#include "model/edit/lone_node.hpp"

#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"

namespace whereran::model::inline edit {
namespace {

using wire::Writer;

std::string value_info(const std::string& name, const Value& value) {
  Writer info;
  info.bytes(onnx::value_info::kName, name);
  if (!value.other_type.empty()) return info.bytes(onnx::value_info::kType, value.other_type).take();
  if (value.type == Element::Unknown) return info.take();
  Writer tensor;
  tensor.integer(onnx::type::kElement, static_cast<uint64_t>(value.type));
  if (value.dims) {
    Writer shape;
    for (const int64_t dim : *value.dims) {
      shape.bytes(onnx::type::kDim, dim < 0 ? "" : Writer().integer(onnx::type::kDimValue, dim).str());
    }
    tensor.bytes(onnx::type::kShape, shape.str());
  }
  return info.bytes(onnx::value_info::kType, Writer().bytes(onnx::type::kTensor, tensor.str()).str()).take();
}

/// ORT saves no types for sequences.
bool lacks_sequence_type(const LoneNode& node) {
  return node.inputs[0]->other_type.empty() &&
         is_one_of(node.op, {"ConcatFromSequence", "SequenceAt", "SequenceErase", "SequenceInsert", "SequenceLength"});
}

/// A provider's sequence kernels take every type of fixed size, so any such type will do where none is known.
std::string sequence_info(const std::string& name, const LoneNode& node) {
  const bool inserts = node.op == "SequenceInsert" && node.inputs.size() > 1 && node.inputs[1];
  const Element type = inserts ? node.inputs[1]->type : Element::Float32;
  const std::string element = Writer().integer(onnx::type::kElement, static_cast<uint64_t>(type)).take();
  const std::string tensor = Writer().bytes(onnx::type::kTensor, element).take();
  const std::string sequence = Writer().bytes(onnx::type::kElement, tensor).take();
  return value_info(name, {.other_type = Writer().bytes(onnx::type::kSequence, sequence).str()});
}

/// A body that passes its values through. One without a name comes from the enclosing node's first input.
LoneNode::Setting body(const std::string& name, const std::vector<Value>& inputs, const std::vector<Value>& outputs) {
  Writer graph;
  graph.bytes(onnx::graph::kName, name);
  for (const Value& input : inputs) graph.bytes(onnx::graph::kInput, value_info(input.name, input));
  for (const Value& passed : outputs) {
    const std::string output = fmt("{}_{}", name, passed.name);
    Writer identity;
    identity.bytes(onnx::node::kInput, passed.name)
        .bytes(onnx::node::kOutput, output)
        .bytes(onnx::node::kOp, "Identity");
    graph.bytes(onnx::graph::kNode, identity.str()).bytes(onnx::graph::kOutput, value_info(output, passed));
  }
  Writer attribute;
  attribute.bytes(onnx::attribute::kName, name).bytes(onnx::attribute::kGraph, graph.str());
  return {.name = name, .proto = attribute.integer(onnx::attribute::kType, onnx::attribute::kTypeGraph).take()};
}

void give_trivial_body(LoneNode& node) {
  const Value count{.name = "count", .type = Element::Int64, .dims = Dims{}};
  const Value going{.name = "going", .type = Element::Bool, .dims = Dims{}};
  const Value state{.name = "state", .type = Element::Float32, .dims = Dims{2}};
  node.outputs = {true};
  if (node.op == "If") {
    const Value condition{.name = "in0", .type = Element::Bool, .dims = Dims{}};
    node.inputs = {condition};
    node.attributes = {body("then_branch", {}, {condition}), body("else_branch", {}, {condition})};
  } else if (node.op == "Loop") {
    node.inputs = {count, going, state};
    node.attributes = {body("body", {count, going, state}, {going, state})};
  } else {
    node.inputs = {Value{.type = Element::Float32, .dims = Dims{2, 2}}};
    node.attributes = {body("body", {state}, {state}), integer_setting("num_scan_inputs", 1)};
  }
}

std::string opset_entry(const std::string& domain, int64_t version) {
  return Writer().bytes(onnx::opset::kDomain, domain).integer(onnx::opset::kVersion, version).take();
}

int64_t opset_of(const Graph& graph, const std::string& domain) {
  const auto found = graph.opsets.find(domain);
  return found == graph.opsets.end() ? 1 : found->second;
}

}  // namespace

LoneNode::Setting integer_setting(const std::string& name, int64_t value) {
  Writer attribute;
  attribute.bytes(onnx::attribute::kName, name).integer(onnx::attribute::kInt, value);
  return {name, value, attribute.integer(onnx::attribute::kType, onnx::attribute::kTypeInt).take()};
}

std::string LoneNode::model() const {
  Writer node;
  Writer graph;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const std::optional<Value>& input = inputs[slot];
    const std::string tensor = input ? fmt("in{}", slot) : "";
    node.bytes(onnx::node::kInput, tensor);
    if (input && !input->constant.empty() && input->type == Element::Int64) {
      // The last name in a message is the one that counts.
      graph.bytes(onnx::graph::kInitializer, Writer().raw(input->constant).bytes(onnx::tensor::kName, tensor).str());
    } else if (input) {
      graph.bytes(onnx::graph::kInput,
                  slot == 0 && lacks_sequence_type(*this) ? sequence_info(tensor, *this) : value_info(tensor, *input));
    }
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const std::string tensor = outputs[slot] ? fmt("out{}", slot) : "";
    node.bytes(onnx::node::kOutput, tensor);
    if (outputs[slot]) graph.bytes(onnx::graph::kOutput, value_info(tensor, {}));
  }
  node.bytes(onnx::node::kName, kLoneNodeName).bytes(onnx::node::kOp, op).bytes(onnx::node::kDomain, domain);
  for (const Setting& attribute : attributes) node.bytes(onnx::node::kAttribute, attribute.proto);
  graph.bytes(onnx::graph::kNode, node.str()).bytes(onnx::graph::kName, "probe");

  Writer model;
  model.integer(onnx::model::kIrVersion, ir_version).bytes(onnx::model::kGraph, graph.str());
  model.bytes(onnx::model::kOpset, opset_entry(domain, written_for.value_or(opset)));
  if (!domain.empty()) model.bytes(onnx::model::kOpset, opset_entry("", onnx_opset));
  return model.take();
}

std::string LoneNode::kind() const {
  std::string text = fmt("{}.{}/{}", domain, op, std::ranges::count(outputs, true));
  std::string previous;
  for (const auto& input : inputs) {
    // Runs of one type count once, so that Concats of two and of three are one kind.
    std::string part = input ? fmt("|{}{}", element_name(input->type), input->other_type) : "|-";
    if (part != previous || !is_one_of(op, {"Concat", "Sum", "Mean", "Max", "Min"})) text += part;
    previous = std::move(part);
  }
  Strings settings;
  for (const Setting& attribute : attributes) {
    if (!is_one_of(attribute.name, {"axis", "axes", "perm"})) settings.push_back(attribute.proto);
  }
  std::ranges::sort(settings);
  return text + join(settings);
}

LoneNode cut_out(const Graph& graph, const Node& node) {
  // Version 4 was the first to allow an initializer that is not also an input.
  LoneNode lone{.op = node.op,
                .domain = node.domain,
                .opset = opset_of(graph, node.domain),
                .onnx_opset = opset_of(graph, ""),
                .ir_version = std::max<int64_t>(graph.ir_version, 4),
                .name = node.name};
  if (node.domain.empty() && is_one_of(node.op, {"If", "Loop", "Scan"})) {
    give_trivial_body(lone);
    return lone;
  }
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Value* input = graph.input_of(node, slot);
    lone.inputs.emplace_back();
    if (input == nullptr) continue;
    lone.inputs.back() = Value{.name = input->name,
                               .type = input->type,
                               .dims = input->dims,
                               .other_type = input->other_type,
                               .constant = input->constant};
  }
  for (const size_t output : node.outputs) lone.outputs.push_back(output != kOmitted);
  for (const Attribute& attribute : node.attributes) {
    lone.attributes.push_back({attribute.name, attribute.integer, std::string(attribute.proto)});
  }
  return lone;
}

std::string trivial_model() {
  const Value input{.type = Element::Float32, .dims = Dims{2, 2}};
  return LoneNode{.op = "Relu", .opset = 14, .ir_version = 7, .inputs = {input}, .outputs = {true}}.model();
}

}  // namespace whereran::model::inline edit
