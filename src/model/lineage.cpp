#include "model/lineage.hpp"

namespace whereran::model {
namespace {

/// A smaller constant is a setting, such as a scale factor. A larger one is a weight.
constexpr uint64_t kLargestSetting = 16;

Arithmetic arithmetic_of_type(Element type) {
  if (type == Element::Float16) return Arithmetic::Float16;
  if (type == Element::BFloat16) return Arithmetic::BFloat16;
  return is_floating(type) && element_bits(type) <= 8 ? Arithmetic::Int8 : Arithmetic::Float32;
}

Lineage starting_point(const Value& value) {
  Lineage lineage{.type = value.type, .stored = arithmetic_of_type(value.type)};
  if (value.producer != kOmitted) return lineage;
  const bool is_setting =
      value.source == Source::Constant && element_count(value.dims.value_or(Dims{})).value_or(0) <= kLargestSetting;
  // A body's input and a sequence may have no type.
  lineage.is_real = !is_setting && (is_floating(value.type) || value.type == Element::Unknown);
  lineage.follows_real = lineage.is_real;
  return lineage;
}

void inherit(Lineage& lineage, const Lineage& from) {
  lineage.is_real |= from.is_real;
  lineage.follows_real |= from.follows_real;
  lineage.has_products |= from.has_products;
  lineage.has_jump |= from.has_jump;
  lineage.is_random |= from.is_random;
  lineage.has_labels |= from.has_labels;
  lineage.computed = std::max(lineage.computed, from.computed);
  lineage.stored = std::max(lineage.stored, from.stored);
}

class Tracer {
 public:
  explicit Tracer(const Graph& graph) : graph_(graph) {
    for (const Value& value : graph.values) all_.push_back(starting_point(value));
  }

  /// ONNX lists each node after those that feed it, and the graph lists a body's nodes just after their owner.
  std::vector<Lineage> run() {
    for (size_t next = 0; next < graph_.nodes.size();) trace(next);
    return std::move(all_);
  }

 private:
  /// Traces the node at `next` and its bodies, and moves past them.
  Lineage trace(size_t& next) {
    const Node& node = graph_.nodes[next++];
    Lineage made = from_inputs(node);
    const std::string inside =
        fmt("{}{}{}/", node.subgraph, node.subgraph.empty() ? "" : "/", node.name.empty() ? node.op : node.name);
    while (node.has_body && next < graph_.nodes.size() && graph_.nodes[next].subgraph.starts_with(inside))
      inherit(made, trace(next));
    const bool reads_real = made.is_real;
    made.has_products |= op::is_product(node.op);
    made.is_random |= op::is_random(node.op) || (node.op == "Dropout" && node.inputs.size() > 2);
    if (op::is_quantized(node.op) || node.op == "MatMulNBits") made.stored = Arithmetic::Int8;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      if (node.outputs[slot] == kOmitted) continue;
      Lineage& result = all_[node.outputs[slot]];
      const Element type = result.type != Element::Unknown ? result.type : type_of(node, slot);
      const bool is_whole = op::gives_whole_numbers(node.op) || (type != Element::Unknown && !is_floating(type));
      // Counting, masking and sizing are exact in any arithmetic.
      const bool is_exact = !reads_real && op::is_bookkeeping(node.op) &&
                            !(made.follows_real && node.op == "Cast" && made.stored == Arithmetic::Int8);
      result = made;
      result.type = type;
      result.is_real = !is_whole && !is_exact;
      result.follows_real |= result.is_real;
      result.has_labels =
          (reads_real && type == Element::Int64) || (made.has_labels && (op::is_bookkeeping(node.op) || node.has_body));
      result.has_jump |= reads_real && (is_whole || op::is_discontinuous(node.op));
      if (!op::moves_data(node.op) || is_one_of(node.op, {"Cast", "CastLike"}))
        result.computed = std::max(result.computed, arithmetic_of(node, type));
      result.stored = std::max(result.stored, result.computed);
    }
    return node.outputs.empty() || node.outputs[0] == kOmitted ? made : all_[node.outputs[0]];
  }

  [[nodiscard]] Lineage from_inputs(const Node& node) const {
    Lineage made;
    for (const size_t input : node.inputs) {
      // After a jump, even a shape depends on values.
      if (input != kOmitted && (!op::reads_only_shape(node.op) || all_[input].has_jump)) inherit(made, all_[input]);
    }
    made.is_real &= !op::reads_only_shape(node.op);
    return made;
  }

  [[nodiscard]] Element input_type(const Node& node, size_t slot) const {
    return graph_.input_of(node, slot) == nullptr ? Element::Unknown : all_[node.inputs[slot]].type;
  }

  [[nodiscard]] Element type_of(const Node& node, size_t slot) const {
    const std::string& name = node.op;
    if (!is_one_of(node.domain, {"", "com.microsoft"}) || node.has_body) return Element::Unknown;
    if (name == "Cast") return node.cast_type();
    if (op::gives_truth(name)) return Element::Bool;
    if (op::reads_only_shape(name) || is_one_of(name, {"ArgMax", "ArgMin", "NonZero", "NonMaxSuppression"}))
      return Element::Int64;
    if (is_one_of(name, {"MatMulInteger", "ConvInteger"})) return Element::Int32;
    if (name == "DynamicQuantizeLinear") return slot == 1 ? Element::Float32 : Element::Uint8;
    if (name == "QuantizeLinear") return node.inputs.size() > 2 ? input_type(node, 2) : Element::Uint8;
    if (name == "TopK" && slot == 1) return Element::Int64;
    if ((slot > 0 && name != "Split") || node.attribute("dtype") != nullptr ||
        node.attribute("output_dtype") != nullptr || contains_any(name, {"Sequence", "Optional"}) ||
        is_one_of(name, {"ConstantOfShape", "BitCast", "Multinomial"}))
      return Element::Unknown;
    if (is_one_of(name, {"Where", "CastLike", "DequantizeLinear"})) return input_type(node, 1);
    if (is_one_of(name, {"OneHot", "EmbedLayerNormalization", "MatMulIntegerToFloat"})) return input_type(node, 2);
    const Element first = input_type(node, 0);
    return is_floating(first) || op::is_bookkeeping(name) || name.starts_with("QLinear") ? first : Element::Unknown;
  }

  const Graph& graph_;
  std::vector<Lineage> all_;
};

}  // namespace

std::vector<Lineage> trace_lineage(const Graph& graph) { return Tracer(graph).run(); }

Arithmetic arithmetic_of(const Node& node, Element result) {
  // At this level the CPU rounds the activations to 8 bits, and a GPU need not.
  const bool may_use_int8 = node.op == "MatMulNBits" && node.integer("accuracy_level", 0) == 4;
  return may_use_int8 ? Arithmetic::Int8 : arithmetic_of_type(result);
}

const Node* last_computation(const Graph& graph, const Value& value) {
  // Each step goes to an earlier node, so a model with a cycle ends the walk too.
  for (size_t at = value.producer; at != kOmitted;) {
    const Node& node = graph.nodes[at];
    const bool passes_on = op::is_view(node.op) || op::is_copy(node.op) ||
                           is_one_of(node.op, {"Transpose", "Cast", "QuantizeLinear", "DequantizeLinear"});
    if (!passes_on) return &node;
    const Value* input = graph.input_of(node, 0);
    at = input != nullptr && input->producer < at ? input->producer : kOmitted;
  }
  return nullptr;
}

}  // namespace whereran::model
