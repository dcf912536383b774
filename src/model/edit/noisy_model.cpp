#include "model/edit/noisy_model.hpp"

#include "model/edit/lone_node.hpp"
#include "model/edit/node_editing.hpp"
#include "model/onnx/fields.hpp"

namespace whereran::model::inline edit {
namespace {

std::string float_attribute(std::string_view name, double value) {
  wire::Writer attribute;
  attribute.bytes(onnx::attribute::kName, name).real(onnx::attribute::kFloat, static_cast<float>(value));
  return attribute.integer(onnx::attribute::kType, onnx::attribute::kTypeFloat).take();
}

class NoiseAdder {
 public:
  NoiseAdder(const Graph& graph, const NoiseLevel& level, NoiseSign sign)
      : graph_(graph), lineage_(trace_lineage(graph)), level_(level), sign_(sign) {}

  void write(const Node& node, std::string_view proto, wire::Writer& out) {
    const auto result = first_float(node.outputs);
    const bool rounds = result && lineage_[node.outputs[0]].is_real && !node.has_body && op::rounds(node.op);
    const double amount = rounds ? level_(node, arithmetic_of(node, *result)) : 0;
    if (amount == 0) {
      out.bytes(onnx::graph::kNode, proto);
      return;
    }
    const auto operand = op::magnifies_errors(node.op) ? first_float(node.inputs) : std::nullopt;
    const std::string noisy_input = fresh_name();
    const std::string exact_output = fresh_name();
    if (operand) add_noise(graph_.values[node.inputs[0]].name, noisy_input, *operand, amount, out);
    const std::string changed = with_first_name(proto, onnx::node::kOutput, exact_output);
    out.bytes(onnx::graph::kNode, operand ? with_first_name(changed, onnx::node::kInput, noisy_input) : changed);
    const std::string& output = graph_.values[node.outputs[0]].name;
    is_one_of(node.op, {"DFT", "STFT"}) ? add_complex_noise(exact_output, output, *result, amount, out)
                                        : add_noise(exact_output, output, *result, amount, out);
  }

 private:
  /// Its type, if the first of these values is a float that can be given an error.
  [[nodiscard]] std::optional<Element> first_float(const std::vector<size_t>& values) const {
    if (values.empty() || values[0] == kOmitted || graph_.values[values[0]].source == Source::Constant)
      return std::nullopt;
    const Element type = lineage_[values[0]].type;
    return is_floating(type) && element_bits(type) >= 16 ? std::optional(type) : std::nullopt;
  }

  /// An imaginary part gets an error beside its real part too. Where it should be 0, a kernel leaves one of that size.
  void add_complex_noise(const std::string& from, const std::string& to, Element type, double amount,
                         wire::Writer& out) {
    const std::string first = fresh_name();
    const std::string real = fresh_name();
    const std::string sum = fresh_name();
    const std::string noisy_sum = fresh_name();
    wire::Writer index;
    index.bytes(onnx::attribute::kName, "value_ints").integer(onnx::attribute::kInts, 0);
    add_node(out, "Constant", {}, first, {index.integer(onnx::attribute::kType, onnx::attribute::kTypeInts).take()});
    add_node(out, "Gather", {from, first}, real, {integer_setting("axis", -1).proto});
    add_node(out, "Add", {from, real}, sum);
    add_noise(sum, noisy_sum, type, amount, out);
    add_node(out, "Sub", {noisy_sum, real}, to);
  }

  /// The CPU draws random numbers only as float32 and float64.
  void add_noise(const std::string& from, const std::string& to, Element type, double amount, wire::Writer& out) {
    const bool is_narrow = element_bits(type) < 32;
    const std::string wide_from = is_narrow ? fresh_name() : from;
    const std::string wide_to = is_narrow ? fresh_name() : to;
    const std::string factor = fresh_name();
    if (is_narrow) add_cast(out, from, wide_from, Element::Float32);
    // ORT's generator starts alike from seeds that are near each other.
    const uint64_t seed = 1 + (((names_ * 0x9E3779B97F4A7C15U) >> 41U));
    add_node(out, "RandomUniformLike", {wide_from}, factor,
             {float_attribute("low", 1 - amount), float_attribute("high", 1 + amount),
              float_attribute("seed", static_cast<double>(seed))});
    add_node(out, sign_ == NoiseSign::Plus ? "Mul" : "Div", {wide_from, factor}, wide_to);
    if (is_narrow) add_cast(out, wide_to, to, type);
  }

  std::string fresh_name() { return fmt("whereran/noise/{}", ++names_); }

  const Graph& graph_;
  std::vector<Lineage> lineage_;
  const NoiseLevel& level_;
  NoiseSign sign_;
  uint64_t names_ = 0;
};

}  // namespace

std::string with_rounding_noise(const Graph& graph, const NoiseLevel& level, NoiseSign sign) {
  NoiseAdder adder(graph, level, sign);
  return edit_nodes(graph, std::bind_front(&NoiseAdder::write, &adder));
}

}  // namespace whereran::model::inline edit
