#pragma once

#include "rewrite/analysis.hpp"

namespace whereran::rewrite {

using Nodes = std::vector<Node>;

/// The names and facts of the tensors that are made in the place of one node.
class Draft {
 public:
  Draft(const Analysis& analysis, const Analysis::Place& place);

  [[nodiscard]] const Scope& scope() const { return scope_; }
  [[nodiscard]] Fact& fact_of_new(const std::string& name) { return scope_.own(name).fact; }
  /// Whether a node of the model is in the same graph or body.
  [[nodiscard]] bool is_beside(const Node& node) const { return analysis_.place_of(node.id).scope == home_; }

  /// Appends a node, as it is at `opset`, with outputs that have fresh names. Returns those.
  Strings add(Nodes& nodes, Node node, int64_t opset, size_t outputs = 1);
  std::string add_constant(Nodes& nodes, const Tensor& value);
  std::string fresh_name(std::string_view op);

 private:
  const Analysis& analysis_;
  const Scope* home_;
  Scope scope_;
  std::string prefix_;
  size_t count_ = 0;
};

Tensor tensor_of(Element type, Dims dims, const std::vector<double>& values);
Tensor tensor_of(Dims dims, const Dims& values);

}  // namespace whereran::rewrite
