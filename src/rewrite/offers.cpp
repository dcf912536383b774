#include "rewrite/offers.hpp"

#include "model/edit/lone_node.hpp"
#include "model/editable/writing.hpp"

namespace whereran::rewrite {

std::string kind_of(const Node& node, const Scope& scope, int64_t opset) {
  const Schema* schema = schema_at(node, opset);
  // Kernels are registered by an operator's version, and a function is expanded at the model's opset.
  std::string kind = fmt("{}:{}@{}>{}", node.domain, node.op,
                         schema == nullptr     ? 0
                         : schema->is_function ? opset
                                               : schema->since,
                         std::ranges::count_if(node.outputs, std::not_fn(&std::string::empty)));
  if (node.has_body()) return kind;
  for (const Fact& input : scope.facts(node.inputs))
    kind += fmt("|{}{}{}", element_name(input.type), input.dims ? std::ssize(*input.dims) : -1,
                input.is_constant ? "c" : "");
  for (const Attribute& attribute : node.attributes) {
    if (is_one_of(attribute.name, {"axis", "axes", "perm"})) continue;
    kind += fmt(" {}={},{},{},{},{}", attribute.name, attribute.integer, attribute.real, attribute.text,
                join(attribute.texts), attribute.tensor ? element_name(attribute.tensor->type) : "");
    for (const int64_t number : attribute.integers) kind += fmt(",{}", number);
  }
  return kind;
}

std::string Offers::model_of(const Node& node, const Scope& scope, int64_t opset) const {
  const int64_t ir_version = std::max<int64_t>(ir_version_, 4);
  if (node.has_body())
    return model::cut_out({.ir_version = ir_version, .opsets = {{"", opset}}}, {.op = node.op}).model();
  Model lone{.ir_version = ir_version, .opsets = {{"", opset}}};
  if (!node.domain.empty() && opsets_.contains(node.domain)) lone.opsets[node.domain] = opsets_.at(node.domain);
  Node& own = lone.graph.nodes.emplace_back(node.op, node.inputs, node.outputs, node.attributes,
                                            std::string(model::kLoneNodeName), node.domain);
  for (size_t slot = 0; slot < own.inputs.size(); ++slot) {
    if (!own.has_input(slot)) continue;
    const Fact& fact = scope.fact(std::exchange(own.inputs[slot], fmt("in{}", slot)));
    if (fact.value) lone.graph.weights.emplace_back(*fact.value).name = own.inputs[slot];
    if (!fact.value) lone.graph.inputs.emplace_back(own.inputs[slot], fact.type, fact.dims);
  }
  for (size_t slot = 0; slot < own.outputs.size(); ++slot) {
    if (own.has_output(slot)) lone.graph.outputs.emplace_back(own.outputs[slot] = fmt("out{}", slot));
  }
  return model::editable::with_weights_in_place(lone);
}

Taken Offers::of(const Node& node, const Scope& scope, int64_t opset) {
  const auto is_untyped = [&](const std::string& name) {
    return !name.empty() && scope.fact(name).type == Element::Unknown;
  };
  if (!node.has_body() && std::ranges::any_of(node.inputs, is_untyped)) return Taken::Invalid;
  const std::string kind = kind_of(node, scope, opset);
  const auto known = answers_.find(kind);
  return known != answers_.end() ? known->second : answers_[kind] = ask_(model_of(node, scope, opset));
}

bool Offers::knows(int64_t opset) {
  Scope scope;
  scope.own("x").fact = {.type = Element::Float32, .dims = Dims{2}};
  const auto [known, added] = answers_.try_emplace(std::to_string(opset));
  if (added) known->second = ask_(model_of({"Abs", {"x"}, {"y"}}, scope, opset));
  return known->second != Taken::Invalid;
}

}  // namespace whereran::rewrite
