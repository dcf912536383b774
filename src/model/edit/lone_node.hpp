#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/graph.hpp"

namespace whereran::model::inline edit {

/// The name of the one node in a lone node's model.
constexpr std::string_view kLoneNodeName = "whereran_probe";

/// One node cut out of its graph, to ask a provider whether it takes it.
struct LoneNode {
  struct Setting {
    std::string name;
    std::optional<int64_t> integer;
    /// The whole AttributeProto.
    std::string proto;
  };

  std::string op;
  std::string domain;
  int64_t opset = 0;
  /// The opset of the model that it was cut from, if `opset` is another. It has then to be converted.
  std::optional<int64_t> written_for;
  int64_t onnx_opset = 0;
  int64_t ir_version = 0;
  /// Nothing where an optional input is left out.
  std::vector<std::optional<Value>> inputs;
  /// False where an optional output is left out.
  std::vector<bool> outputs;
  std::vector<Setting> attributes;
  /// In the graph that it was cut from.
  std::string name;

  /// A model of this node alone, as it was written. Weights become inputs; small integer constants, such as axes, stay.
  [[nodiscard]] std::string model() const;
  /// Equal for nodes to which a provider will give the same answer.
  [[nodiscard]] std::string kind() const;
};

/// If, Loop and Scan get a trivial body in place of their own.
LoneNode cut_out(const Graph& graph, const Node& node);

/// A model that every provider can load, to tell a broken provider from a refused model.
std::string trivial_model();

LoneNode::Setting integer_setting(const std::string& name, int64_t value);

}  // namespace whereran::model::inline edit
