#include "model/graph.hpp"

#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "util/error.hpp"

namespace whereran::model {
namespace {

using Scope = std::unordered_map<std::string_view, size_t>;
using wire::Reader;

std::string_view bytes_field(std::string_view message, uint32_t number) {
  for (Reader reader(message); const auto field = reader.next();) {
    if (field->is_bytes(number)) return field->bytes;
  }
  return {};
}

std::string domain_name(std::string_view domain) { return domain == "ai.onnx" ? "" : std::string(domain); }

void read_shape(std::string_view shape, Value& value) {
  Dims& dims = value.dims.emplace();
  value.dim_names.clear();
  for (Reader reader(shape); const auto dim = reader.next();) {
    if (!dim->is_bytes(onnx::type::kDim)) continue;
    dims.push_back(-1);
    value.dim_names.emplace_back(bytes_field(dim->bytes, onnx::type::kDimName));
    for (Reader parts(dim->bytes); const auto part = parts.next();) {
      if (part->number == onnx::type::kDimValue) dims.back() = std::max<int64_t>(-1, static_cast<int64_t>(part->value));
    }
  }
}

void read_type(std::string_view type, Value& value) {
  for (Reader kinds(type); const auto kind = kinds.next();) {
    if (kind->type != wire::Type::Bytes) continue;
    if (kind->number != onnx::type::kTensor) {
      if (value.type == Element::Unknown) value.other_type = type;
      if (kind->number == onnx::type::kSequence) value.collection = Collection::Sequence;
      if (kind->number == onnx::type::kMap) value.collection = Collection::Map;
      if (kind->number == onnx::type::kOptional) value.collection = Collection::Optional;
      continue;
    }
    value.other_type = {};
    for (Reader reader(kind->bytes); const auto field = reader.next();) {
      if (field->number == onnx::type::kElement) value.type = element_from_number(field->value);
      if (field->is_bytes(onnx::type::kShape)) read_shape(field->bytes, value);
    }
  }
}

void read_constant(std::string_view tensor, Value& value) {
  value.source = Source::Constant;
  value.constant = tensor;
  Dims& dims = value.dims.emplace();
  for (Reader reader(tensor); const auto field = reader.next();) {
    if (field->number == onnx::tensor::kDims) wire::append_integers(*field, dims);
    if (field->number == onnx::tensor::kType) value.type = element_from_number(field->value);
    if (field->number == onnx::tensor::kLocation && field->value != 0) value.constant = {};
  }
  value.dim_names.assign(dims.size(), "");
}

class Parser {
 public:
  explicit Parser(Graph& graph) : graph_(graph) {}

  /// `owner` is the operator whose body this is; empty for the main graph.
  void read_graph(std::string_view bytes, const std::string& path, std::string_view owner) {
    if (scopes_.size() > onnx::kMostNesting) throw FormatError("its subgraphs nest too deep");
    scopes_.emplace_back();
    if (owner.empty()) make_room(bytes);
    // Everything is declared first, because a graph need not list its nodes in order.
    declare_values(bytes, owner);
    for (Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::graph::kNode)) read_node(field->bytes, path);
      if (!field->is_bytes(onnx::graph::kOutput) && !field->is_bytes(onnx::graph::kValueInfo)) continue;
      const auto known = scopes_.back().find(bytes_field(field->bytes, onnx::value_info::kName));
      if (known == scopes_.back().end()) continue;
      Value& value = graph_.values[known->second];
      if (value.source == Source::Node) read_type(bytes_field(field->bytes, onnx::value_info::kType), value);
      value.is_model_output |= owner.empty() && field->number == onnx::graph::kOutput;
    }
    scopes_.pop_back();
  }

 private:
  /// Growing a table that no longer fits the CPU's cache costs more than filling it.
  void make_room(std::string_view bytes) {
    size_t nodes = 0;
    size_t values = 0;
    for (Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::graph::kNode)) ++nodes;
      if (field->is_bytes(onnx::graph::kInput) || field->is_bytes(onnx::graph::kInitializer)) ++values;
    }
    // Only the count of nodes has a limit.
    values = nodes + std::min(values, nodes);
    graph_.nodes.reserve(nodes);
    graph_.values.reserve(values);
    graph_.value_by_name.reserve(2 * values);
    scopes_.back().reserve(2 * values);
  }

  size_t declare(std::string_view name) {
    const auto [known, added] = scopes_.back().try_emplace(name, graph_.values.size());
    if (added) {
      graph_.values.push_back({.name = std::string(name)});
      graph_.value_by_name.try_emplace(std::string(name), known->second);
    }
    return known->second;
  }

  size_t resolve(std::string_view name) {
    if (name.empty()) return kOmitted;
    for (size_t level = scopes_.size(); level-- > 0;) {
      if (const auto known = scopes_[level].find(name); known != scopes_[level].end()) return known->second;
    }
    return declare(name);
  }

  void declare_values(std::string_view bytes, std::string_view owner) {
    std::vector<std::string_view> inputs;
    for (Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::graph::kInput)) {
        inputs.push_back(field->bytes);
      } else if (field->is_bytes(onnx::graph::kInitializer)) {
        read_constant(field->bytes, graph_.values[declare(bytes_field(field->bytes, onnx::tensor::kName))]);
      } else if (field->is_bytes(onnx::graph::kSparse)) {
        const std::string_view values = bytes_field(field->bytes, onnx::sparse::kValues);
        graph_.values[declare(bytes_field(values, onnx::tensor::kName))].source = Source::Constant;
      } else if (field->is_bytes(onnx::graph::kNode)) {
        for (Reader parts(field->bytes); const auto part = parts.next();) {
          if (part->is_bytes(onnx::node::kOutput) && !part->bytes.empty()) declare(part->bytes);
        }
      }
    }
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      const size_t index = declare(bytes_field(inputs[slot], onnx::value_info::kName));
      Value& value = graph_.values[index];
      if (value.source == Source::Constant && owner.empty()) graph_.replaceable.push_back(index);
      if (value.source == Source::Constant) continue;
      read_type(bytes_field(inputs[slot], onnx::value_info::kType), value);
      if (owner == "Loop" && slot < 2) value.source = Source::LoopState;
      if (!owner.empty()) continue;
      value.source = Source::Input;
      graph_.inputs.push_back(index);
    }
  }

  static Attribute read_attribute(std::string_view bytes) {
    Attribute attribute{.name = std::string(bytes_field(bytes, onnx::attribute::kName)), .proto = bytes};
    for (Reader reader(bytes); const auto field = reader.next();) {
      if (field->number == onnx::attribute::kInt) attribute.integer = static_cast<int64_t>(field->value);
      if (field->is_bytes(onnx::attribute::kText)) attribute.text = field->bytes;
      if (field->number == onnx::attribute::kInts) wire::append_integers(*field, attribute.integers);
    }
    return attribute;
  }

  void read_node(std::string_view bytes, const std::string& path) {
    Node node{.subgraph = path};
    for (Reader reader(bytes); const auto field = reader.next();) {
      if (field->is_bytes(onnx::node::kInput)) node.inputs.push_back(resolve(field->bytes));
      if (field->is_bytes(onnx::node::kOutput)) node.outputs.push_back(resolve(field->bytes));
      if (field->is_bytes(onnx::node::kName)) node.name = field->bytes;
      if (field->is_bytes(onnx::node::kOp)) node.op = field->bytes;
      if (field->is_bytes(onnx::node::kDomain)) node.domain = domain_name(field->bytes);
      if (field->is_bytes(onnx::node::kAttribute)) node.attributes.push_back(read_attribute(field->bytes));
    }
    if (node.op == "Constant" && node.domain.empty() && node.outputs.size() == 1 && node.outputs[0] != kOmitted) {
      Value& value = graph_.values[node.outputs[0]];
      value.source = Source::Constant;
      if (const Attribute* tensor = node.attribute("value")) {
        read_constant(bytes_field(tensor->proto, onnx::attribute::kTensor), value);
      }
      return;
    }
    const size_t index = graph_.nodes.size();
    for (const size_t input : node.inputs) {
      if (input != kOmitted) graph_.values[input].consumers.push_back(index);
    }
    for (const size_t output : node.outputs) {
      if (output != kOmitted) graph_.values[output].producer = index;
    }
    graph_.nodes.push_back(node);
    for (const Attribute& attribute : node.attributes) {
      for (Reader reader(attribute.proto); const auto field = reader.next();) {
        if (!field->is_bytes(onnx::attribute::kGraph) && !field->is_bytes(onnx::attribute::kGraphs)) continue;
        graph_.nodes[index].has_body = true;
        const std::string step = fmt("{}/{}", node.name.empty() ? node.op : node.name, attribute.name);
        read_graph(field->bytes, path.empty() ? step : fmt("{}/{}", path, step), node.op.empty() ? "?" : node.op);
      }
    }
  }

  Graph& graph_;
  std::vector<Scope> scopes_;
};

}  // namespace

Value Value::held() const {
  namespace t = onnx::type;
  Value inner{.name = name};
  const uint32_t kind = collection == Collection::Map        ? t::kMap
                        : collection == Collection::Sequence ? t::kSequence
                                                             : t::kOptional;
  read_type(bytes_field(bytes_field(other_type, kind), kind == t::kMap ? t::kMapValue : t::kElement), inner);
  return inner;
}

Element Value::key_type() const {
  for (Reader reader(bytes_field(other_type, onnx::type::kMap)); const auto field = reader.next();) {
    if (field->number == onnx::type::kElement) return element_from_number(field->value);
  }
  return Element::Unknown;
}

const Attribute* Node::attribute(std::string_view wanted) const {
  const auto found = std::ranges::find(attributes, wanted, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t Node::integer(std::string_view wanted, int64_t otherwise) const {
  const Attribute* found = attribute(wanted);
  return found == nullptr ? otherwise : found->integer.value_or(otherwise);
}

Element Node::cast_type() const { return element_from_number(static_cast<uint64_t>(integer("to", 0))); }

Graph Graph::parse(std::string model) {
  Graph graph{.bytes = std::make_shared<const std::string>(std::move(model))};
  bool has_graph = false;
  for (Reader reader(*graph.bytes); const auto field = reader.next();) {
    if (field->number == onnx::model::kIrVersion) graph.ir_version = static_cast<int64_t>(field->value);
    if (field->is_bytes(onnx::model::kGraph)) {
      Parser(graph).read_graph(field->bytes, "", "");
      has_graph = true;
    }
    if (!field->is_bytes(onnx::model::kOpset)) continue;
    int64_t& version = graph.opsets[domain_name(bytes_field(field->bytes, onnx::opset::kDomain))];
    for (Reader parts(field->bytes); const auto part = parts.next();) {
      if (part->number == onnx::opset::kVersion) version = static_cast<int64_t>(part->value);
    }
  }
  if (!has_graph) throw FormatError("it holds no graph");
  return graph;
}

const Value* Graph::find_value(const std::string& name) const {
  const auto found = value_by_name.find(name);
  return found == value_by_name.end() ? nullptr : &values[found->second];
}

const Value* Graph::input_of(const Node& node, size_t slot) const {
  return slot < node.inputs.size() && node.inputs[slot] != kOmitted ? &values[node.inputs[slot]] : nullptr;
}

const Value* Graph::output_of(const Node& node, size_t slot) const {
  return slot < node.outputs.size() && node.outputs[slot] != kOmitted ? &values[node.outputs[slot]] : nullptr;
}

Strings Graph::input_names() const {
  Strings names;
  for (const size_t input : inputs) names.push_back(values[input].name);
  return names;
}

Strings Graph::dim_names() const {
  Strings names;
  for (const size_t input : inputs) {
    for (const auto& name : values[input].dim_names) {
      if (!name.empty()) add_unique(names, name);
    }
  }
  return names;
}

}  // namespace whereran::model
