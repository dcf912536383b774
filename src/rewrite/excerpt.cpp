#include "rewrite/excerpt.hpp"

namespace whereran::rewrite {
namespace {

/// Gathers what some tensors are computed from.
class Ancestors {
 public:
  Ancestors(const Analysis& analysis, const Scope& scope) : analysis_(analysis), scope_(scope) {}

  /// It stops at tensors that are not constant; or if `ends` are given, only at those.
  void add(const Strings& names, const Strings* ends = nullptr) {
    for (const auto& name : names) {
      const Scope::Entry* entry = name.empty() ? nullptr : scope_.find(name);
      if (entry == nullptr || !seen_.insert(name).second) continue;
      const bool goes_on = entry->fact.is_constant || (ends != nullptr && !has(*ends, name));
      if (goes_on && entry->producer != nullptr) {
        nodes_[analysis_.position_of(*entry->producer)] = entry->producer;
        add(entry->producer->inputs, ends);
      } else if (entry->fact.is_constant) {
        weights_.push_back(*entry->weight);
      } else {
        inputs.push_back(name);
      }
    }
  }

  /// As `plan` converts them, if there is one.
  [[nodiscard]] Model model(const Plan* plan, const Nodes& then) const {
    Model result{.ir_version = std::max<int64_t>(analysis_.model().ir_version, 4), .opsets = analysis_.model().opsets};
    if (plan != nullptr) result.opsets[""] = plan->opset;
    result.graph.weights = weights_;
    for (const auto& [position, node] : nodes_) {
      const NodePlan* own = plan != nullptr && plan->nodes.contains(node->id) ? &plan->nodes.at(node->id) : nullptr;
      std::ranges::copy(own == nullptr   ? Nodes{*node}
                        : own->converted ? *own->converted
                                         : own->rewritten->nodes,
                        back_inserter(result.graph.nodes));
    }
    std::ranges::copy(then, back_inserter(result.graph.nodes));
    return result;
  }

  Strings inputs;

 private:
  const Analysis& analysis_;
  const Scope& scope_;
  std::set<std::string> seen_;
  std::map<size_t, const Node*> nodes_;
  std::vector<Weight> weights_;
};

}  // namespace

Excerpt excerpt_of(const Analysis& analysis, const Plan& plan, size_t id) {
  const NodePlan& own = plan.nodes.at(id);
  const Nodes& fresh = own.rewritten ? own.rewritten->nodes : own.converted.value();
  const auto& [last, scope] = analysis.place_of(own.rewritten ? own.rewritten->gives : id);
  Ancestors of_fresh(analysis, *scope);
  for (const Node& node : fresh) {
    Strings outside = node.inputs;
    std::erase_if(outside, [&](const std::string& name) { return has(last->outputs, name); });
    of_fresh.add(outside);
  }
  Ancestors of_old(analysis, *scope);
  of_old.add(last->inputs, last->id == id ? nullptr : &of_fresh.inputs);
  Excerpt excerpt{of_old.model(nullptr, {*last}), of_fresh.model(&plan, fresh)};
  Strings inputs = of_old.inputs;
  for (const auto& name : of_fresh.inputs) add_unique(inputs, name);
  for (Model* model : {&excerpt.before, &excerpt.after}) {
    for (const auto& name : inputs)
      model->graph.inputs.emplace_back(name, scope->fact(name).type, scope->fact(name).dims);
    for (const auto& name : last->outputs) {
      if (!name.empty()) model->graph.outputs.emplace_back(name);
    }
  }
  return excerpt;
}

}  // namespace whereran::rewrite
