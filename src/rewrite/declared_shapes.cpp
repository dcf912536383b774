#include "rewrite/declared_shapes.hpp"

namespace whereran::rewrite {
namespace {

/// Calls `visit` for the declarations of all tensors but the model's inputs.
void for_each_declaration(Graph& graph, const std::function<void(Declaration&)>& visit) {
  const auto visit_lists = [&](std::initializer_list<std::vector<Declaration>*> lists) {
    for (auto* list : lists) std::ranges::for_each(*list, visit);
  };
  visit_lists({&graph.declared, &graph.outputs});
  for_each_node(graph.nodes, [&](Node& node) {
    for_each_body(node, [&](Graph& body) { visit_lists({&body.inputs, &body.declared, &body.outputs}); });
  });
}

}  // namespace

Model without_declared_sizes(Model model) {
  model.graph.declared.clear();
  for (Declaration& output : model.graph.outputs) output.dims.reset();
  for_each_declaration(model.graph, [](Declaration& each) {
    if (each.dims) std::ranges::fill(*each.dims, -1);
    if (each.type != Element::Unknown) each = Declaration(each.name, each.type, each.dims);
  });
  return model;
}

void loosen_unproved_sizes(Graph& graph, const Analysis& analysis) {
  bool reads_shape = false;
  for_each_node(graph.nodes, [&](const Node& node) { reads_shape |= node.id == 0 && node.is("Shape"); });
  if (!reads_shape) return;
  // A tensor that no node reads cannot mislead one.
  std::unordered_multimap<std::string, const Fact*> read;
  for (const auto& [node, scope] : analysis.places()) {
    for (const auto& name : node->inputs) read.emplace(name, &scope->fact(name));
  }
  for_each_declaration(graph, [&](Declaration& each) {
    Dims dims = each.dims.value_or(Dims{});
    const auto [first, end] = read.equal_range(each.name);
    for (const auto& [name, fact] : std::ranges::subrange(first, end)) {
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (!fact->dims || fact->dims->size() != dims.size() || fact->dims->at(axis) != dims[axis]) dims[axis] = -1;
      }
    }
    if (each.dims && dims != each.dims) each = Declaration(each.name, each.type, dims);
  });
}

}  // namespace whereran::rewrite
