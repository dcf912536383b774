#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "model/tensor.hpp"

/// A model that can be changed and written again. It keeps every field that it does not know, and leaves large weights
/// where they are on disk.
namespace whereran::model::editable {

/// Bytes in a file.
struct Extent {
  /// A real path.
  std::string file;
  uint64_t offset = 0;
  uint64_t length = 0;
};

/// A TensorProto.
struct Weight {
  Weight() = default;
  explicit Weight(const Tensor& tensor);

  std::string name;
  Element type = Element::Unknown;
  Dims dims;
  /// Its other fields. They hold its values, unless `extent` does.
  std::shared_ptr<const std::string> rest;
  std::optional<Extent> extent;
  /// The extent is in a file of external data, and not in the model's own.
  bool is_external = false;

  /// Nothing if they are on disk, or broken.
  [[nodiscard]] std::optional<Tensor> values() const;
};

struct Graph;

/// AttributeProto.AttributeType.
enum class AttributeType : uint8_t { Undefined, Float, Int, Text, Tensor, Graph, Floats, Ints, Texts, Tensors, Graphs };

struct Attribute {
  Attribute() = default;
  Attribute(std::string key, int64_t value);
  Attribute(std::string key, int value);
  Attribute(std::string key, double value);
  Attribute(std::string key, std::string value);
  Attribute(std::string key, Dims values);
  Attribute(std::string key, const Tensor& value);

  std::string name;
  AttributeType type = AttributeType::Undefined;
  int64_t integer = 0;
  float real = 0;
  std::string text;
  Dims integers;
  std::vector<float> reals;
  Strings texts;
  std::optional<Weight> tensor;
  std::vector<Graph> graphs;
  /// In a function's body: the attribute of the call that gives its value.
  std::string reference;
  std::string rest;

  /// For numbers and texts, whatever their names.
  [[nodiscard]] bool has_value_of(const Attribute& other) const;
};

struct Node {
  std::string op;
  /// An empty name is one that is left out.
  Strings inputs;
  Strings outputs;
  std::vector<Attribute> attributes;
  std::string name;
  /// Empty for ONNX's own operators.
  std::string domain;
  std::string overload;
  std::string rest;
  /// These two are not stored. A node that was read has an id of its own, and one that was added has 0.
  size_t id = 0;
  /// For a Cast whose result holds each value exactly: the type of its input.
  Element lossless_from = Element::Unknown;

  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const;
  [[nodiscard]] int64_t integer(std::string_view wanted, int64_t otherwise) const;
  [[nodiscard]] bool has_input(size_t slot) const { return slot < inputs.size() && !inputs[slot].empty(); }
  [[nodiscard]] bool has_output(size_t slot) const { return slot < outputs.size() && !outputs[slot].empty(); }
  [[nodiscard]] bool has_body() const;
  [[nodiscard]] bool is(std::string_view own_op) const { return domain.empty() && op == own_op; }
  void set(Attribute attribute);
  void unset(std::string_view attribute);
};

/// A ValueInfoProto.
struct Declaration {
  Declaration() = default;
  /// With an unknown type, it is a bare name. A dimension of -1 is dynamic.
  explicit Declaration(std::string tensor, Element element = Element::Unknown, std::optional<Dims> shape = {});

  std::string name;
  /// Unknown for a sequence, a map or an optional.
  Element type = Element::Unknown;
  std::optional<Dims> dims;
  /// Its fields but the name. It is written from these, and not from the two above.
  std::string rest;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Weight> weights;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> declared;
  std::string rest;
};

/// By domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  Strings inputs;
  Strings outputs;
  std::vector<Attribute> defaults;
  Opsets opsets;
  std::vector<Node> nodes;
  std::string rest;
};

struct Model {
  int64_t ir_version = 0;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::string rest;
  /// No node has a higher id.
  size_t last_id = 0;

  /// Of ONNX's own operators.
  [[nodiscard]] int64_t opset() const { return opsets.contains("") ? opsets.at("") : 0; }
};

/// Calls `visit` for each node, and then for those in its bodies.
template <typename Nodes, typename Visit>
void for_each_node(Nodes& nodes, const Visit& visit) {
  for (auto& node : nodes) {
    visit(node);
    for (auto& attribute : node.attributes) {
      for (auto& body : attribute.graphs) for_each_node(body.nodes, visit);
    }
  }
}

}  // namespace whereran::model::editable
