#include <utility>

#include "catalog/operators.hpp"
#include "rewrite/facts.hpp"

namespace whereran::rewrite {
namespace {

Dims broadcast(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] == 1 || (a[i] < 0 && b[i] != 1) ? b[i] : a[i];
  return a;
}

/// The shape that a tensor of sizes stands for.
std::optional<Dims> as_dims(const Fact& sizes) {
  if (sizes.integers()) return sizes.integers();
  const bool has_length = sizes.dims && sizes.dims->size() == 1 && sizes.dims->at(0) >= 0 &&
                          std::cmp_less_equal(sizes.dims->at(0), model::kMostDimensions);
  return has_length ? std::optional(Dims(sizes.dims->at(0), -1)) : std::nullopt;
}

std::optional<Dims> axes_of(const Node& node, const std::vector<Fact>& inputs) {
  if (const Attribute* axes = node.attribute("axes")) return axes->integers;
  return node.has_input(1) ? inputs[1].integers() : Dims{};
}

bool names_axis(const Dims& axes, size_t axis, size_t rank) {
  return has(axes, static_cast<int64_t>(axis)) || has(axes, static_cast<int64_t>(axis) - static_cast<int64_t>(rank));
}

std::optional<Dims> without_axes(const Dims& dims, const std::optional<Dims>& axes, bool keeps) {
  if (!axes) return keeps ? std::optional(Dims(dims.size(), -1)) : std::nullopt;
  Dims left;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool goes = axes->empty() || names_axis(*axes, axis, dims.size());
    if (!goes || keeps) left.push_back(goes ? 1 : dims[axis]);
  }
  return left;
}

std::optional<Dims> with_axes(const Dims& dims, const std::optional<Dims>& axes) {
  if (!axes) return std::nullopt;
  Dims grown(dims.size() + axes->size(), 1);
  for (size_t axis = 0, next = 0; axis < grown.size() && next < dims.size(); ++axis) {
    if (!names_axis(*axes, axis, grown.size())) grown[axis] = dims[next++];
  }
  return grown;
}

std::optional<Dims> reshaped(const Node& node, const Dims& dims, std::optional<Dims> wanted) {
  for (size_t axis = 0; wanted && axis < wanted->size(); ++axis) {
    if (wanted->at(axis) == 0 && node.integer("allowzero", 0) == 0)
      wanted->at(axis) = axis < dims.size() ? dims[axis] : -1;
  }
  return wanted;
}

/// For the operators that have an attribute `axis`, which must be in range.
std::optional<Dims> along_axis(const Node& node, const std::vector<Fact>& inputs, Dims dims) {
  const int64_t given = node.integer("axis", node.op == "TopK" ? -1 : 0);
  const int64_t axis = given < 0 ? given + std::ssize(dims) : given;
  if (axis < 0 || axis >= std::ssize(dims)) return std::nullopt;
  if (node.op.starts_with("Arg")) return without_axes(dims, Dims{axis}, node.integer("keepdims", 1) != 0);
  if (node.op == "Gather") {
    if (!inputs.at(1).dims) return std::nullopt;
    dims.insert(dims.erase(dims.begin() + axis), inputs[1].dims->begin(), inputs[1].dims->end());
    return dims;
  }
  dims[axis] = node.op == "Concat" ? 0 : -1;
  for (const Fact& part : inputs) {
    const int64_t length = part.dims && part.dims->size() == dims.size() ? part.dims->at(axis) : -1;
    dims[axis] = length < 0 || dims[axis] < 0 ? -1 : dims[axis] + length;
  }
  return dims;
}

std::optional<Dims> sliced(const Node& node, const std::vector<Fact>& inputs, Dims dims) {
  const auto axes = node.has_input(3) ? inputs[3].integers() : std::nullopt;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!axes || names_axis(*axes, axis, dims.size())) dims[axis] = -1;
  }
  return dims;
}

std::optional<Dims> transposed(const Node& node, const Dims& dims) {
  const Attribute* perm = node.attribute("perm");
  Dims moved(dims.rbegin(), dims.rend());
  for (size_t axis = 0; perm != nullptr && axis < std::min(dims.size(), perm->integers.size()); ++axis)
    moved[axis] = dims[static_cast<size_t>(perm->integers[axis]) % dims.size()];
  return moved;
}

bool is_elementwise(std::string_view op) {
  return op::gives_truth(op) ||
         is_one_of(op, {"Abs",  "Add",     "Ceil", "Clip", "Cos", "Div",        "Erf",  "Exp",   "Floor",
                        "Log",  "Max",     "Min",  "Mod",  "Mul", "Neg",        "Pow",  "Relu",  "Round",
                        "Sign", "Sigmoid", "Sin",  "Sqrt", "Sub", "Reciprocal", "Tanh", "Where", "Softplus"});
}

}  // namespace

std::optional<Dims> infer_dims(const Node& node, const std::vector<Fact>& inputs) {
  const std::string& op = node.op;
  if (op == "Range") return Dims{-1};
  if (inputs.empty()) return std::nullopt;
  Dims dims = inputs[0].dims.value_or(Dims{});
  if (op == "ConstantOfShape") return as_dims(inputs[0]);
  if (op == "Reshape" && inputs.size() == 2) return reshaped(node, dims, as_dims(inputs[1]));
  if (op == "Flatten") return Dims{-1, -1};
  if (op == "GatherElements" && inputs.size() == 2) return inputs[1].dims;
  if (op == "Shape") return Dims{inputs[0].dims && node.attributes.empty() ? std::ssize(dims) : -1};
  if (!inputs[0].dims) return std::nullopt;
  if (is_one_of(op, {"Cast", "CastLike", "CumSum", "Hardmax", "LogSoftmax", "ScatterElements", "ScatterND", "Softmax",
                     "Trilu"}))
    return dims;
  if (is_one_of(op, {"AveragePool", "Conv", "ConvTranspose", "MaxPool", "Pad", "Resize", "Tile"}))
    return Dims(dims.size(), -1);
  if (is_one_of(op, {"ArgMax", "ArgMin", "Concat", "Gather", "Split", "TopK"})) return along_axis(node, inputs, dims);
  if (op == "Slice") return sliced(node, inputs, dims);
  if (op == "Transpose") return transposed(node, dims);
  if (op == "Unsqueeze") return with_axes(dims, axes_of(node, inputs));
  if (op == "Squeeze" || op.starts_with("Reduce")) {
    const auto axes = axes_of(node, inputs);
    if (axes && axes->empty() && (op == "Squeeze" || node.integer("noop_with_empty_axes", 0) != 0)) return std::nullopt;
    return without_axes(dims, axes, op != "Squeeze" && node.integer("keepdims", 1) != 0);
  }
  if (op == "Expand" && inputs.size() == 2) return as_dims(inputs[1]).transform(std::bind_front(broadcast, dims));
  if (op == "MatMul" && inputs.size() == 2 && dims.size() > 1 && inputs[1].dims.value_or(Dims{}).size() > 1)
    return Dims(std::max(dims.size(), inputs[1].dims->size()), -1);
  if (!is_elementwise(op)) return std::nullopt;
  Dims all;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (node.has_input(slot) && !inputs[slot].dims) return std::nullopt;
    all = broadcast(all, inputs[slot].dims.value_or(Dims{}));
  }
  return all;
}

}  // namespace whereran::rewrite
