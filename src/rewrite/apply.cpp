#include "rewrite/apply.hpp"

#include "rewrite/functions.hpp"
#include "rewrite/opsets.hpp"

namespace whereran::rewrite {
namespace {

using Names = std::unordered_set<std::string>;

const Replacement* replacement_for(const NodePlan& own, bool is_chosen) {
  return own.rewritten && (is_chosen || !own.converted) ? &*own.rewritten : nullptr;
}

void replace_nodes(Graph& graph, const std::map<size_t, const Nodes*>& replacements) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    for_each_body(node, [&](Graph& body) { replace_nodes(body, replacements); });
    const auto found = replacements.find(node.id);
    if (found == replacements.end()) graph.nodes.push_back(std::move(node));
    if (found != replacements.end())
      graph.nodes.insert(graph.nodes.end(), found->second->begin(), found->second->end());
  }
}

void skip_round_trips(Graph& graph) {
  std::unordered_map<std::string, std::pair<std::string, Element>> sources;
  std::unordered_map<std::string, std::string> aliases;
  for (Node& node : graph.nodes) {
    for_each_body(node, skip_round_trips);
    for (auto& name : node.inputs) name = node.id == 0 && aliases.contains(name) ? aliases.at(name) : name;
    if (!node.is("Cast") || node.inputs.size() != 1 || node.outputs.size() != 1) continue;
    const Element to = element_from_number(node.integer("to", 0));
    const bool is_lossless = node.lossless_from != Element::Unknown;
    if (const auto source = sources.find(node.inputs[0]); source != sources.end() && (is_lossless || is_floating(to))) {
      node.inputs[0] = source->second.first;
      if (is_lossless) node.lossless_from = source->second.second;
      if (source->second.second == to) {
        node.op = "Identity";
        node.attributes.clear();
        aliases[node.outputs[0]] = node.inputs[0];
      }
    }
    if (is_lossless) sources[node.outputs[0]] = {node.inputs[0], node.lossless_from};
  }
}

/// Leaves out the nodes that nothing needs, apart from those in `kept`. Adds to `needed` every name that is read.
void drop_unneeded(Graph& graph, const std::set<size_t>& kept, Names& needed) {
  Names own;
  for (const Declaration& output : graph.outputs) own.insert(output.name);
  Nodes nodes = std::exchange(graph.nodes, {});
  for (Node& node : nodes | std::views::reverse) {
    if (!kept.contains(node.id) &&
        std::ranges::none_of(node.outputs, [&](const auto& name) { return !name.empty() && own.contains(name); }))
      continue;
    for_each_body(node, [&](Graph& body) { drop_unneeded(body, kept, own); });
    own.insert(node.inputs.begin(), node.inputs.end());
    graph.nodes.push_back(std::move(node));
  }
  std::ranges::reverse(graph.nodes);
  needed.merge(own);
}

void drop_unread(Graph& graph, const Names& was_read, const Names& needed) {
  const auto has_gone = [&](const auto& each) {
    return was_read.contains(each.name) && !needed.contains(each.name) &&
           !std::ranges::contains(graph.inputs, each.name, &Declaration::name);
  };
  std::erase_if(graph.weights, has_gone);
  std::erase_if(graph.declared, has_gone);
  for (Node& node : graph.nodes) for_each_body(node, [&](Graph& body) { drop_unread(body, was_read, needed); });
}

}  // namespace

bool is_changed(const Plan& plan, const std::set<size_t>& chosen, const Node& node) {
  const auto own = plan.nodes.find(node.id);
  return own != plan.nodes.end() && (replacement_for(own->second, chosen.contains(node.id)) != nullptr ||
                                     (own->second.converted && !is_unchanged(node, *own->second.converted)));
}

Model up_to(Model model, const Strings& tensors) {
  Names was_read;
  drop_unneeded(model.graph, {}, was_read);
  model.graph.outputs = std::vector<Declaration>(tensors.begin(), tensors.end());
  Names needed;
  drop_unneeded(model.graph, {}, needed);
  drop_unread(model.graph, was_read, needed);
  return model;
}

Model apply_plan(Model model, const Plan& plan, const std::set<size_t>& chosen) {
  // What the model never needed is not ours to remove.
  std::set<size_t> idle;
  for_each_node(model.graph.nodes, [&](const Node& node) { idle.insert(node.id); });
  Graph lean = model.graph;
  Names was_read;
  drop_unneeded(lean, {}, was_read);
  for_each_node(lean.nodes, [&](const Node& node) { idle.erase(node.id); });

  std::map<size_t, const Nodes*> replacements;
  for (const auto& [id, own] : plan.nodes) {
    if (own.converted) replacements.try_emplace(id, &*own.converted);
    if (const Replacement* rewritten = replacement_for(own, chosen.contains(id)))
      replacements[rewritten->gives] = &rewritten->nodes;
  }
  replace_nodes(model.graph, replacements);
  skip_round_trips(model.graph);
  Names needed;
  drop_unneeded(model.graph, idle, needed);
  drop_unread(model.graph, was_read, needed);
  if (plan.opset == model.opset()) return model;
  model.opsets[""] = plan.opset;
  // Their bodies have not been converted, and would be invalid at the new opset.
  drop_uncalled_functions(model);
  for (Function& function : model.functions) {
    if (function.opsets.contains("")) function.opsets[""] = plan.opset;
  }
  return model;
}

}  // namespace whereran::rewrite
