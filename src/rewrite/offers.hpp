#pragma once

#include "evidence/fix.hpp"
#include "rewrite/analysis.hpp"

namespace whereran::rewrite {

/// Gets a model of one node, which has the name kLoneNodeName.
using AskProvider = std::function<Taken(const std::string& model)>;

/// Equal for nodes to which a provider gives the same answer.
std::string kind_of(const Node& node, const Scope& scope, int64_t opset);

/// Offers nodes to a provider, one at a time, and remembers its answers.
class Offers {
 public:
  Offers(AskProvider ask, const Model& model)
      : ask_(std::move(ask)), ir_version_(model.ir_version), opsets_(model.opsets) {}

  /// The node is as `opset` has it. Invalid if the type of an input is unknown.
  Taken of(const Node& node, const Scope& scope, int64_t opset);
  bool knows(int64_t opset);

 private:
  [[nodiscard]] std::string model_of(const Node& node, const Scope& scope, int64_t opset) const;

  AskProvider ask_;
  int64_t ir_version_;
  model::editable::Opsets opsets_;
  std::unordered_map<std::string, Taken> answers_;
};

}  // namespace whereran::rewrite
