#pragma once

#include "rewrite/schemas.hpp"

namespace whereran::rewrite {

struct Range {
  double least = 0;
  double most = 0;

  [[nodiscard]] bool holds(const Range& other) const { return least <= other.least && other.most <= most; }
};

/// The whole numbers that a type holds with no gap. Nothing for one that is not numeric.
std::optional<Range> whole_numbers_of(Element type);

/// What is true of a tensor in every run.
struct Fact {
  Element type = Element::Unknown;
  /// Nothing if even the rank is unknown. A dynamic dimension is -1.
  std::optional<Dims> dims;
  /// ORT works it out as it loads the model.
  bool is_constant = false;
  /// It is worked out from shapes, so it is at home on the CPU.
  bool is_size = false;
  /// For a small constant.
  std::shared_ptr<const Tensor> value;
  /// Set if it holds only whole numbers, and they are proved to be in this range.
  std::optional<Range> whole;

  /// Those of an integer constant.
  [[nodiscard]] std::optional<Dims> integers() const;
};

Fact fact_of(const Weight& weight);

/// One for each of the node's outputs, given one for each of its inputs.
std::vector<Fact> infer(const Node& node, int64_t opset, const std::vector<Fact>& inputs);

/// The shape of a node's first output, as far as its inputs tell. It knows the operators that rewrites are made of. ORT
/// infers the shapes of a model's own tensors.
std::optional<Dims> infer_dims(const Node& node, const std::vector<Fact>& inputs);

/// Whether it costs nothing on the CPU: it is folded, or it works on shapes.
bool needs_no_device(const Node& node, const std::vector<Fact>& inputs);

}  // namespace whereran::rewrite
