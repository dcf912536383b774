#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "evidence/placed_graph.hpp"

namespace whereran::model {

/// In Node::inputs and outputs, an optional one that is left out.
constexpr size_t kOmitted = SIZE_MAX;

struct Value {
  std::string name;
  Element type = Element::Unknown;
  /// Nothing if even the rank is unknown. A dynamic dimension is -1.
  std::optional<Dims> dims;
  /// One for each of `dims`; empty where it has none.
  Strings dim_names;
  /// The TypeProto of a sequence, map or optional. Empty for a tensor.
  std::string_view other_type;
  Collection collection = Collection::None;
  Source source = Source::Node;
  bool is_model_output = false;
  /// The TensorProto of a constant whose values are at hand.
  std::string_view constant;
  size_t producer = kOmitted;
  std::vector<size_t> consumers;

  /// What its collection holds, under its own name: for a map, the values. Throws FormatError.
  [[nodiscard]] Value held() const;
  /// The type of a map's keys.
  [[nodiscard]] Element key_type() const;
};

struct Attribute {
  std::string name;
  std::optional<int64_t> integer;
  std::vector<int64_t> integers;
  /// The whole AttributeProto.
  std::string_view proto;
  std::string_view text;
};

struct Node {
  std::string name;
  std::string op;
  /// Empty for ONNX's own operators.
  std::string domain;
  /// Empty in the main graph, else the way down to its body: "choose/then_branch".
  std::string subgraph;
  /// Indices into Graph::values.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<Attribute> attributes;
  bool has_body = false;

  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const;
  [[nodiscard]] int64_t integer(std::string_view wanted, int64_t otherwise) const;
  /// What a Cast converts to. Unknown for a node that has no such attribute.
  [[nodiscard]] Element cast_type() const;
};

/// A model's nodes, those of If, Loop and Scan bodies included, linked by their values. Constant nodes are values.
struct Graph {
  /// Throws FormatError. The views in the result point into its own copy of `model`.
  static Graph parse(std::string model);

  int64_t ir_version = 0;
  /// By domain.
  std::map<std::string, int64_t> opsets;
  std::vector<Node> nodes;
  std::vector<Value> values;
  /// The inputs that a caller must give.
  std::vector<size_t> inputs;
  /// The weights that a caller may replace.
  std::vector<size_t> replaceable;
  /// The first value of each name. Sibling bodies may reuse a name.
  std::unordered_map<std::string, size_t> value_by_name;
  std::shared_ptr<const std::string> bytes;

  [[nodiscard]] const Value* find_value(const std::string& name) const;
  /// Null if the node has no such input, or output.
  [[nodiscard]] const Value* input_of(const Node& node, size_t slot) const;
  [[nodiscard]] const Value* output_of(const Node& node, size_t slot) const;
  [[nodiscard]] Strings input_names() const;
  /// Of the inputs' dimensions, each once.
  [[nodiscard]] Strings dim_names() const;
};

}  // namespace whereran::model
