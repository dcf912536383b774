#include "rewrite/draft.hpp"

namespace whereran::rewrite {

Draft::Draft(const Analysis& analysis, const Analysis::Place& place)
    : analysis_(analysis), home_(place.scope), scope_(place.scope) {
  const Node& node = *place.node;
  // ORT wants the names of nodes to differ even between bodies, whose tensors may share one.
  prefix_ = fmt("{}/fix{}", node.name.empty() ? node.op : node.name, node.id);
}

std::string Draft::fresh_name(std::string_view op) {
  std::string name = fmt("{}/{}_{}", prefix_, op, ++count_);
  return analysis_.has_name(name) ? fresh_name(op) : name;
}

Strings Draft::add(Nodes& nodes, Node node, int64_t opset, size_t outputs) {
  node.name = fresh_name(node.op);
  node.outputs = {node.name};
  while (node.outputs.size() < outputs) node.outputs.push_back(fresh_name(node.op));
  const std::vector<Fact> facts = infer(node, opset, scope_.facts(node.inputs));
  for (size_t slot = 0; slot < outputs; ++slot) fact_of_new(node.outputs[slot]) = facts[slot];
  return nodes.emplace_back(std::move(node)).outputs;
}

std::string Draft::add_constant(Nodes& nodes, const Tensor& value) {
  return add(nodes, {.op = "Constant", .attributes = {{"value", value}}}, newest_opset())[0];
}

Tensor tensor_of(Element type, Dims dims, const std::vector<double>& values) {
  Tensor tensor{.type = type, .dims = std::move(dims), .bytes = std::string(byte_count(type, values.size()), '\0')};
  for (size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

Tensor tensor_of(Dims dims, const Dims& values) {
  return {.type = Element::Int64,
          .dims = std::move(dims),
          .bytes = {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int64_t)}};
}

}  // namespace whereran::rewrite
