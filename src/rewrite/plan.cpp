#include "rewrite/plan.hpp"

#include "rewrite/opsets.hpp"

namespace whereran::rewrite {
namespace {

/// How often what a rewrite has made may be rewritten in turn.
constexpr size_t kMostDepth = 4;
constexpr uint64_t kWholeNode = 10;

/// Finds the form in which the provider takes one node of the model.
class FormFinder {
 public:
  FormFinder(int64_t opset, const Analysis& analysis, const Analysis::Place& place, const Wishes& wishes,
             Offers& offers)
      : opset_(opset),
        own_opset_(analysis.model().opset()),
        node_(*place.node),
        draft_(analysis, place),
        wishes_(wishes),
        offers_(offers) {}

  std::optional<Nodes> converted() {
    return opset_ == own_opset_ ? Nodes{node_} : at_opset(node_, own_opset_, opset_, draft_);
  }

  Taken taken(const Nodes& nodes) {
    Taken least = Taken::Yes;
    for (const Node& node : nodes) {
      // ORT removes an Identity.
      const bool is_free =
          node.id != node_.id && (node.is("Identity") || needs_no_device(node, draft_.scope().facts(node.inputs)));
      if (!is_free) least = std::min(least, offers_.of(node, draft_.scope(), opset_));
    }
    return least;
  }

  std::optional<Replacement> rewritten() {
    auto newest = node_.has_body() ? std::nullopt : at_opset(node_, own_opset_, newest_opset(), draft_);
    if (!newest) return std::nullopt;
    // Axes, pads and shapes that the caller gives are at home on the CPU too.
    for (const auto& name : node_.inputs | std::views::drop(1)) {
      const Scope::Entry* entry = draft_.scope().find(name);
      if (entry == nullptr || entry->producer != nullptr || entry->fact.is_constant ||
          entry->fact.type != Element::Int64)
        continue;
      Fact setting = entry->fact;
      setting.is_size = true;
      draft_.fact_of_new(name) = setting;
    }
    Replacement all{.gives = node_.id};
    for (const Node& node : *newest) {
      const auto part = node.id == node_.id ? best_rewrite(node) : settle(node);
      if (!part) return std::nullopt;
      append(all, *part);
      if (node.id != node_.id) continue;
      all.rule = part->rule;
      all.gives = part->gives != 0 ? part->gives : node_.id;
    }
    return all;
  }

 private:
  static void append(Replacement& all, const Replacement& part) {
    all.nodes.insert(all.nodes.end(), part.nodes.begin(), part.nodes.end());
    all.leftovers.insert(all.leftovers.end(), part.leftovers.begin(), part.leftovers.end());
    if (all.inexact == nullptr) all.inexact = part.inexact;
  }

  [[nodiscard]] bool is_at_border(const Node& node) const {
    return node.is("Cast") && (has(node_.inputs, node.inputs[0]) || has(node_.outputs, node.outputs[0]));
  }

  /// For a node that a rewrite has made, at the newest opset.
  std::optional<Replacement> settle(const Node& node) {
    const auto lowered = at_opset(node, newest_opset(), opset_, draft_);
    const Taken answer = lowered ? taken(*lowered) : Taken::Invalid;
    if (answer >= Taken::Mostly) return Replacement{.nodes = *lowered};
    if (answer == Taken::No && is_at_border(node)) return Replacement{.nodes = *lowered, .leftovers = {node.name}};
    const std::string kind = kind_of(node, draft_.scope(), opset_);
    if (in_use_.size() >= kMostDepth || hopeless_.contains(kind)) return std::nullopt;
    auto found = best_rewrite(node);
    if (!found && in_use_.size() == 1) hopeless_.insert(kind);
    return found;
  }

  std::optional<Replacement> best_rewrite(const Node& node) {
    std::optional<Replacement> best;
    for (const Rule* rule : rules_for(node)) {
      if (has(in_use_, std::pair(rule, node.op)) || wishes_.banned.contains({node_.id, std::string(rule->name)}) ||
          (!rule->is_exact() && (!wishes_.allows_inexact || best)))
        continue;
      in_use_.emplace_back(rule, node.op);
      auto tried = apply(*rule, node);
      in_use_.pop_back();
      if (tried && (!best || (tried->inexact == nullptr && best->inexact != nullptr) ||
                    tried->leftovers.size() < best->leftovers.size()))
        best = std::move(tried);
      if (best && best->leftovers.empty() &&
          (best->inexact == nullptr || best->rule->fidelity == Fidelity::InexactAndCheaper))
        break;
    }
    return best;
  }

  std::optional<Replacement> apply(const Rule& rule, const Node& node) {
    Site site(node, draft_);
    Nodes made;
    try {
      made = site.finish(rule.replace(site));
    } catch (const Unfit&) {
      return std::nullopt;
    } catch (const std::out_of_range&) {
      return std::nullopt;  // An attribute or a constant is shorter than the operator needs.
    }
    Replacement all{.rule = &rule, .inexact = rule.is_exact() ? nullptr : &rule, .gives = site.replaced_instead()};
    for (const Node& each : made) {
      const auto part = settle(each);
      if (!part) return std::nullopt;
      append(all, *part);
    }
    return all;
  }

  int64_t opset_;
  int64_t own_opset_;
  const Node& node_;
  Draft draft_;
  const Wishes& wishes_;
  Offers& offers_;
  std::vector<std::pair<const Rule*, std::string>> in_use_;
  std::set<std::string> hopeless_;
};

/// Whether the provider takes, at this opset, any node that `plan` has to rewrite.
bool spares_a_rewrite(int64_t opset, const Plan& plan, const Analysis& analysis, const Wishes& wishes, Offers& offers) {
  return std::ranges::any_of(plan.nodes, [&](const auto& entry) {
    if (!entry.second.rewritten) return false;
    FormFinder finder(opset, analysis, analysis.place_of(entry.first), wishes, offers);
    const auto converted = finder.converted();
    return converted && finder.taken(*converted) >= Taken::Mostly;
  });
}

}  // namespace

std::string version_ban(const Node& node, int64_t opset) {
  const Schema* schema = schema_at(node, opset);
  return fmt("{}-{}", node.op, schema != nullptr ? schema->since : 0);
}

std::optional<Plan> plan_at(int64_t opset, const Analysis& analysis, const Wishes& wishes, Offers& offers) {
  const int64_t own_opset = analysis.model().opset();
  Plan plan{opset};
  for (const Analysis::Place& place : analysis.places()) {
    const Node& node = *place.node;
    const bool is_target = wishes.targets.contains(node.id);
    const Schema* schema = schema_at(node, own_opset);
    const bool changes = opset != own_opset && node.domain.empty() &&
                         (schema == nullptr || schema != schema_at(node, opset) || schema->is_function);
    if (!is_target && !changes) continue;
    FormFinder finder(opset, analysis, place, wishes, offers);
    NodePlan own{finder.converted()};
    const bool is_free = !is_target && (node.is("Identity") || needs_no_device(node, place.scope->facts(node.inputs)));
    if (own.converted && !is_free)
      own.taken =
          wishes.banned.contains({node.id, version_ban(node, opset)}) ? Taken::No : finder.taken(*own.converted);
    const bool is_refused = own.taken && (is_target ? own.taken != Taken::Yes || wishes.unwanted.contains(node.id)
                                                    : own.taken < Taken::Mostly &&
                                                          offers.of(node, *place.scope, own_opset) >= Taken::Mostly);
    if (is_refused || !own.converted) own.rewritten = finder.rewritten();
    if (!own.converted && !own.rewritten) return std::nullopt;
    if (own.rewritten) plan.added += own.rewritten->nodes.size();
    plan.refused += own.rewritten             ? own.rewritten->leftovers.size()
                    : !is_refused             ? 0
                    : op::is_product(node.op) ? 10 * kWholeNode
                                              : kWholeNode;
    // Of two plans that cure as much, the exact one is better.
    if (own.rewritten && own.rewritten->inexact != nullptr && own.rewritten->inexact->fidelity == Fidelity::Inexact)
      ++plan.refused;
    if (own.converted && own.converted->at(0).has_body()) own.converted.reset();
    if (is_target || own.rewritten || (own.converted && !is_unchanged(node, *own.converted)))
      plan.nodes[node.id] = std::move(own);
  }
  for (const auto& [node, scope] : wishes.added)
    plan.refused += offers.of(node, scope, opset) == Taken::No ? kWholeNode : 0;
  return plan;
}

std::vector<Plan> make_plans(const Analysis& analysis, const Wishes& wishes, Offers& offers) {
  const int64_t own = analysis.model().opset();
  Dims opsets = axes_between(kOldestTarget, newest_opset() + 1);
  add_unique(opsets, own);
  std::ranges::stable_sort(opsets, {}, [&](int64_t opset) { return std::abs(opset - own); });
  std::vector<Plan> plans;
  // Two that need nothing more are enough: the second stands in if the first disappoints.
  const auto is_perfect = [](const Plan& plan) { return plan.refused + plan.added == 0; };
  for (const int64_t opset : opsets) {
    if (std::ranges::count_if(plans, is_perfect) == 2 || (opset != own && !offers.knows(opset))) continue;
    const bool own_cures_all = !plans.empty() && plans[0].opset == own && plans[0].refused == 0 && plans[0].added > 0;
    if (own_cures_all && !spares_a_rewrite(opset, plans[0], analysis, wishes, offers)) continue;
    if (auto plan = plan_at(opset, analysis, wishes, offers)) plans.push_back(std::move(*plan));
  }
  // Leaving the opset as it is, is worth a few more nodes.
  constexpr uint64_t kCostOfMoving = 2;
  std::ranges::stable_sort(plans, {}, [&](const Plan& plan) {
    const auto rewrites = static_cast<uint64_t>(
        std::ranges::count_if(plan.nodes, [](const auto& entry) { return entry.second.rewritten.has_value(); }));
    return std::tuple(plan.refused, rewrites,
                      plan.added + (plan.opset == own ? 0 : (kCostOfMoving + (plan.added / 4))));
  });
  return plans;
}

}  // namespace whereran::rewrite
