#pragma once

#include "model/editable/editable.hpp"

/// ONNX's own description of its operators, which the build takes from the onnx package.
namespace whereran::rewrite {

using model::Tensor;
using model::editable::Attribute;
using model::editable::AttributeType;
using model::editable::Declaration;
using model::editable::for_each_node;
using model::editable::Function;
using model::editable::Graph;
using model::editable::Model;
using model::editable::Node;
using model::editable::Weight;

/// Calls `visit` for each graph in the node's attributes, and not for those deeper down.
void for_each_body(auto& node, const auto& visit) {
  for (auto& attribute : node.attributes) std::ranges::for_each(attribute.graphs, visit);
}

struct Parameter {
  enum class Use : uint8_t { Required, Optional, Repeated };

  /// Parameters with the same variable, such as "T", have the same type.
  std::string variable;
  Use use = Use::Required;
  /// One bit for each Element.
  uint64_t types = 0;

  [[nodiscard]] bool takes(Element type) const;
};

struct Schema {
  struct Setting {
    std::string name;
    bool is_required = false;
    std::optional<Attribute> usual;
  };

  std::string op;
  /// The opset that brought this version.
  int64_t since = 0;
  bool is_deprecated = false;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Setting> attributes;
  /// ORT expands it if no provider has a kernel.
  bool is_function = false;
  /// Only where it does not depend on the node.
  std::optional<Function> body;

  /// Null if there is none.
  [[nodiscard]] const Setting* attribute(std::string_view name) const;
  [[nodiscard]] const Parameter* input(size_t slot) const;
  [[nodiscard]] const Parameter* output(size_t slot) const;
};

/// Null if that opset lacks the operator, and for a node of another domain.
const Schema* schema_at(const Node& node, int64_t opset);
int64_t newest_opset();

}  // namespace whereran::rewrite
