#include "model/arithmetic.hpp"

#include <cmath>

namespace whereran::model {
namespace {

/// A shape in which whatever is unknown reads as NaN, and so makes the whole estimate unknown.
class Shape {
 public:
  explicit Shape(const Value* value) : dims_(value != nullptr && value->dims ? &*value->dims : nullptr) {}

  [[nodiscard]] double size() const {
    const auto count = dims_ != nullptr ? element_count(*dims_) : std::nullopt;
    return count ? static_cast<double>(*count) : NAN;
  }

  /// A negative axis counts from the end.
  [[nodiscard]] double at(int64_t axis) const {
    if (axis < 0) axis += rank();
    if (axis < 0 || axis >= rank() || (*dims_)[static_cast<size_t>(axis)] < 0) return NAN;
    return static_cast<double>((*dims_)[static_cast<size_t>(axis)]);
  }

  [[nodiscard]] int64_t rank() const { return dims_ != nullptr ? std::ssize(*dims_) : 0; }

 private:
  const Dims* dims_;
};

double estimate(const Graph& graph, const Node& node) {
  const std::string& op = node.op;
  const auto input = [&](size_t slot) { return Shape(graph.input_of(node, slot)); };
  const auto present = std::ranges::find_if(node.outputs, [](size_t output) { return output != kOmitted; });
  const Shape output(present == node.outputs.end() ? nullptr : &graph.values[*present]);
  const Shape first = input(0);

  if (op::moves_data(op) || node.has_body || op.starts_with("Reorder")) return 0;
  if (op.contains("MatMul")) return 2 * output.size() * first.at(node.integer("transA", 0) != 0 ? -2 : -1);
  if (op.contains("Gemm")) return 2 * output.size() * first.at(node.integer("transA", 0) != 0 ? 0 : 1);
  if (op.contains("Conv")) {
    const Shape weights = input(op == "QLinearConv" ? 3 : 1);
    return 2 * (op.contains("Transpose") ? first : output).size() * weights.size() / weights.at(0);
  }
  if (is_one_of(op, {"LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"})) {
    return 2 * first.at(0) * first.at(1) * (input(1).size() + input(2).size());
  }
  if (op.contains("Attention")) {
    // Scores and their product with the values; ORT's own Attention also projects its input.
    const bool projects = !node.domain.empty() && is_one_of(op, {"Attention", "QAttention"});
    const double keys = !projects && input(1).rank() >= 3 ? input(1).at(-2) : first.at(1);
    return (4 * output.size() * keys) + (projects ? 2 * first.size() * input(1).at(1) : 0);
  }
  if (op == "Einsum" && node.inputs.size() == 2) {
    // Exact when every index is in two of the three tensors, as in a matrix product.
    return 2 * std::sqrt(first.size() * input(1).size() * output.size());
  }
  const double reads = first.size();
  return std::isnan(reads) ? output.size() : std::max(output.size(), reads);
}

}  // namespace

std::optional<double> estimate_arithmetic(const Graph& graph, const Node& node) {
  const double operations = estimate(graph, node);
  return std::isfinite(operations) ? std::optional(operations) : std::nullopt;
}

}  // namespace whereran::model
