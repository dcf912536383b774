#include "model/edit/unsigned_weights.hpp"

#include "model/edit/node_editing.hpp"
#include "model/lineage.hpp"
#include "model/onnx/fields.hpp"

namespace whereran::model::inline edit {
namespace {

/// Which inputs of an operator are a weight and its zero point.
struct WeightSlots {
  std::string_view op;
  size_t weight;
  size_t zero_point;
};

constexpr std::array<WeightSlots, 10> kWeights{{{"ConvInteger", 1, 3},
                                                {"DynamicQuantizeLSTM", 1, 9},
                                                {"DynamicQuantizeLSTM", 2, 11},
                                                {"DynamicQuantizeMatMul", 1, 3},
                                                {"MatMulInteger", 1, 3},
                                                {"MatMulIntegerToFloat", 1, 5},
                                                {"QAttention", 1, 7},
                                                {"QGemm", 3, 5},
                                                {"QLinearConv", 3, 5},
                                                {"QLinearMatMul", 3, 5}}};

class WeightShifter {
 public:
  explicit WeightShifter(const Graph& graph) : graph_(graph), lineage_(trace_lineage(graph)) {}

  [[nodiscard]] bool has_signed_weight(const Node& node) const {
    return std::ranges::any_of(kWeights, [&](const WeightSlots& slots) { return is_signed(node, slots); });
  }

  void write(const Node& node, std::string_view proto, wire::Writer& out) {
    if (!has_signed_weight(node)) return void(out.bytes(onnx::graph::kNode, proto));
    Strings inputs;
    for (const size_t input : node.inputs) inputs.push_back(input == kOmitted ? "" : graph_.values[input].name);
    for (const WeightSlots& slots : kWeights) {
      if (!is_signed(node, slots)) continue;
      inputs.resize(std::max(inputs.size(), slots.zero_point + 1));
      for (const size_t slot : {slots.weight, slots.zero_point}) inputs[slot] = add_shifted(inputs[slot], out);
    }
    wire::Writer changed;
    for (const auto& input : inputs) changed.bytes(onnx::node::kInput, input);
    for (wire::Reader reader(proto); const auto field = reader.next();) {
      if (!field->is_bytes(onnx::node::kInput)) changed.raw(field->whole);
    }
    out.bytes(onnx::graph::kNode, changed.str());
  }

 private:
  [[nodiscard]] Element type_of(const Node& node, size_t slot) const {
    return graph_.input_of(node, slot) != nullptr ? lineage_[node.inputs[slot]].type : Element::Unknown;
  }

  /// Signed activations need signed weights, and that pair does not overflow. Where the type of the activations is
  /// unknown, their zero point has it, and that is the one other input of 8 bits before the weight's zero point.
  [[nodiscard]] bool is_signed(const Node& node, const WeightSlots& slots) const {
    if (node.op != slots.op || type_of(node, slots.weight) != Element::Int8) return false;
    if (node.op.starts_with("DynamicQuantize")) return true;
    for (size_t slot = 0; slot < slots.zero_point; ++slot) {
      if (slot != slots.weight && type_of(node, slot) == Element::Int8) return false;
    }
    return true;
  }

  /// Adds 128. An omitted zero point is 0.
  std::string add_shifted(const std::string& name, wire::Writer& out) {
    const std::string stem = fmt("whereran/unsigned/{}", ++shifted_);
    wire::Writer tensor;
    tensor.integer(onnx::tensor::kType, static_cast<uint64_t>(Element::Int32)).integer(onnx::tensor::kInt32s, 128);
    out.bytes(onnx::graph::kInitializer, tensor.bytes(onnx::tensor::kName, stem + "/shift").str());
    if (!name.empty()) {
      add_cast(out, name, stem + "/wide", Element::Int32);
      add_node(out, "Add", {stem + "/wide", stem + "/shift"}, stem + "/sum");
    }
    add_cast(out, stem + (name.empty() ? "/shift" : "/sum"), stem, Element::Uint8);
    return stem;
  }

  const Graph& graph_;
  std::vector<Lineage> lineage_;
  size_t shifted_ = 0;
};

}  // namespace

std::optional<std::string> with_unsigned_weights(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, op::is_quantized, &Node::op)) return std::nullopt;
  WeightShifter shifter(graph);
  const auto may_overflow = [&](const Node& node) {
    return node.op == "QuantizeLinear" || shifter.has_signed_weight(node);
  };
  if (std::ranges::none_of(graph.nodes, may_overflow)) return std::nullopt;
  return edit_nodes(graph, std::bind_front(&WeightShifter::write, &shifter));
}

}  // namespace whereran::model::inline edit
