#include "fixing/cpu_work.hpp"

#include "rules/nodes/placement.hpp"

namespace whereran::fixing {
namespace {

/// No fusion takes in more, and no expansion leads further.
constexpr size_t kFurthestWalk = 256;

std::string own_name(const Edge& edge) { return replace_all(edge.name, op::kCastPrefix, ""); }

}  // namespace

bool CpuScore::is_better_than(const CpuScore& other) const {
  if (fallbacks > other.fallbacks) return false;
  if (nodes == 0 || products < other.products)
    return other.nodes > 0 && (nodes <= other.nodes || copies <= other.copies || other.fallbacks > 0);
  return products == other.products && nodes <= other.nodes && copies <= other.copies &&
         nodes + copies < other.nodes + other.copies;
}

std::optional<PlacedModel> judge_placement(PlacedGraph graph, const SessionEvidence& checked) {
  const rules::Roles roles = rules::assign_roles(graph, rules::Flow(graph), rules::ProviderOrder(checked));
  if (roles.placement == rules::Placement::Unknown) return std::nullopt;
  PlacedModel placed{std::move(graph)};
  placed.score.fallbacks = roles.placement == rules::Placement::None ? 1 : 0;
  for (size_t i = 0; i < roles.roles.size(); ++i) {
    if (roles.roles[i] == rules::Role::Copy) ++placed.score.copies;
    // With nothing on the device, even work on shapes is all that the model does.
    if (roles.roles[i] != rules::Role::CpuWork && placed.score.fallbacks == 0) continue;
    placed.cpu_work.push_back(i);
    ++placed.score.nodes;
    if (op::is_product(placed.graph.nodes[i].op)) ++placed.score.products;
  }
  return placed;
}

CpuScore score_of(const Placements& placements) {
  CpuScore all;
  for (const auto& [graph, cpu_work, own] : placements)
    all = {all.nodes + own.nodes, all.products + own.products, all.copies + own.copies, all.fallbacks + own.fallbacks};
  return all;
}

bool is_better(const Placements& one, const Placements& other) {
  for (size_t i = 0; i < one.size(); ++i) {
    if (one[i].score.nodes > other[i].score.nodes && !one[i].score.is_better_than(other[i].score)) return false;
  }
  return score_of(one).is_better_than(score_of(other));
}

Origins::Origins(const rewrite::Analysis& analysis, const PlacedGraph& graph)
    : analysis_(analysis), graph_(graph), readers_(graph.edges.size()) {
  for (const auto& [node, scope] : analysis.places()) {
    for (const auto& name : node->outputs) producers_.emplace(name, node);
    if (!node->name.empty()) by_name_.try_emplace(node->name, node);
  }
  producers_.erase("");
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const size_t edge : graph.nodes[i].inputs) readers_[edge].push_back(i);
    for (const size_t edge : graph.nodes[i].outputs) surviving_.insert(own_name(graph.edges[edge]));
  }
}

std::vector<const rewrite::Node*> Origins::of(const PlacedNode& node) const {
  std::vector<const rewrite::Node*> found;
  const auto take_producers = [&](const std::string& tensor) {
    const auto [first, end] = producers_.equal_range(tensor);
    for (const auto& [name, producer] : std::ranges::subrange(first, end)) {
      if (!analysis_.place_of(producer->id).scope->fact(tensor).is_constant) add_unique(found, producer);
    }
    return first != end;
  };
  // Onwards to tensors that the model has too, and from there back to those that ORT has kept.
  std::vector<size_t> edges = node.outputs;
  for (size_t at = 0; at < std::min(edges.size(), kFurthestWalk); ++at) {
    if (take_producers(own_name(graph_.edges[edges[at]]))) continue;
    for (const size_t reader : readers_[edges[at]]) {
      for (const size_t edge : graph_.nodes[reader].outputs) add_unique(edges, edge);
    }
  }
  const auto namesake = by_name_.find(node.name);
  if (namesake != by_name_.end() && namesake->second->op == node.op) return {namesake->second};
  for (size_t at = 0; at < std::min(found.size(), kFurthestWalk); ++at) {
    for (const auto& input : found[at]->inputs) {
      if (!surviving_.contains(input)) take_producers(input);
    }
  }
  std::ranges::sort(found, {}, &rewrite::Node::id);
  return found;
}

std::unordered_set<std::string> copied_tensors(const Placements& placements) {
  std::unordered_set<std::string> names;
  for (const PlacedModel& placed : placements) {
    for (const PlacedNode& node : placed.graph.nodes) {
      if (!op::is_copy(node.op)) continue;
      for (const auto* side : {&node.inputs, &node.outputs}) {
        for (const size_t edge : *side) names.insert(own_name(placed.graph.edges[edge]));
      }
    }
  }
  return names;
}

}  // namespace whereran::fixing
