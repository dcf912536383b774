#include "fixing/account.hpp"

#include "rewrite/opsets.hpp"

namespace whereran::fixing {
namespace {

/// A node that has no name is known by its first result.
std::string label_of(const rewrite::Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string why_refused(const RewriteSearch& search, const rewrite::Node& node, const Candidate* inexact) {
  if (inexact != nullptr && inexact->chosen.contains(node.id)) {
    if (const rewrite::Rule* rule = inexact->plan.nodes.at(node.id).rewritten->inexact)
      return fmt("its only cure needs --inexact, because it {}", rule->change);
  }
  if (const std::string setback = search.setback_of(node.id); !setback.empty()) return "its rewrite " + setback;
  if (is_one_of(node.op, {"Compress", "NonMaxSuppression", "NonZero", "Unique"}))
    return "the provider refuses it, and no other operator gives a result whose size depends on the values";
  if (op::is_random(node.op)) return "the provider refuses it, and no other operator makes random numbers";
  const auto is_unproved = [](const rewrite::Fact& input) {
    return input.type == Element::Int64 && !input.is_constant &&
           !rewrite::whole_numbers_of(Element::Int32)->holds(*input.whole);
  };
  const auto rules = rewrite::rules_for(node);
  if (std::ranges::any_of(search.analysis().place_of(node.id).scope->facts(node.inputs), is_unproved) &&
      op::is_bookkeeping(node.op))
    return "the provider refuses it in int64, and nothing proves that its values fit in int32";
  return std::ranges::all_of(rules, [](const rewrite::Rule* rule) { return rule->ops == "*"; })
             ? "the provider refuses it at each opset that suits the model, and whereran has no rewrite for this "
               "operator"
             : "the provider refuses it, and no rewrite that the provider takes fits this node";
}

}  // namespace

std::vector<NodeRewrite> list_rewrites(RewriteSearch& search, const Candidate& candidate) {
  std::unordered_set<std::string> added;
  std::set<size_t> kept;
  rewrite::for_each_node(candidate.model.graph.nodes, [&](const rewrite::Node& node) {
    kept.insert(node.id);
    if (node.id == 0 && !node.is("Constant") && !node.is("Identity")) added.insert(node.name);
  });
  const bool has_moved = candidate.plan.opset != search.original().opset();
  std::vector<NodeRewrite> rewrites;
  for (const auto& [id, own] : candidate.plan.nodes) {
    const rewrite::Node& node = *search.analysis().place_of(id).node;
    NodeRewrite entry{label_of(node), node.op, "opset"};
    if (candidate.chosen.contains(id)) {
      entry.nodes = std::ranges::count_if(own.rewritten->nodes,
                                          [&](const rewrite::Node& each) { return added.contains(each.name); });
      const bool has_gone = entry.nodes == 0 && !own.rewritten->nodes.back().is("Identity");
      entry.rule = has_gone ? "no-longer-needed" : own.rewritten->rule->name;
      entry.exact = has_gone || own.rewritten->inexact == nullptr;
      if (!entry.exact) entry.change = own.rewritten->inexact->change;
      rewrites.push_back(entry);
    } else if (has_moved && own.converted && own.taken >= Taken::Mostly && search.targets().contains(id) &&
               search.taken_alone(node) < *own.taken) {
      entry.nodes = 1;
      rewrites.push_back(entry);
    }
  }
  return rewrites;
}

std::vector<LeftNode> list_left(RewriteSearch& search, const Placements& placements, const std::set<size_t>& rewritten,
                                const Candidate* inexact) {
  std::vector<LeftNode> left;
  std::set<std::string> listed;
  for (const auto& [graph, cpu_work, score] : placements) {
    const Origins origins(search.analysis(), graph);
    for (const size_t index : cpu_work) {
      const PlacedNode& placed = graph.nodes[index];
      const bool is_ours = !search.analysis().has_name(placed.name) && placed.name.contains("/fix");
      std::vector<LeftNode> own;
      for (const rewrite::Node* node : is_ours ? std::vector<const rewrite::Node*>{} : origins.of(placed)) {
        if (!rewritten.contains(node->id) && search.taken_alone(*node) != Taken::Yes)
          own.push_back({label_of(*node), node->op, why_refused(search, *node, inexact)});
      }
      if (own.empty()) {
        own.push_back(
            {placed.name, placed.op,
             is_ours ? "a rewrite needs it, and the provider does not take it"
                     : "the provider takes it alone, but ORT keeps it with the CPU nodes or the shapes next to it"});
      }
      std::ranges::copy_if(own, back_inserter(left),
                           [&](const LeftNode& node) { return listed.insert(node.node).second; });
    }
  }
  return left;
}

InexactOffer offer_of(const Candidate& inexact) {
  const CpuScore score = score_of(inexact.placements);
  InexactOffer offer{score.nodes, score.copies};
  for (const PlacedModel& placed : inexact.placements) offer.nodes += placed.graph.nodes.size() - placed.score.copies;
  for (const size_t id : inexact.chosen) {
    if (const rewrite::Rule* rule = inexact.plan.nodes.at(id).rewritten->inexact)
      add_unique(offer.changes, std::string(rule->change));
  }
  return offer;
}

}  // namespace whereran::fixing
