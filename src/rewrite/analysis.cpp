#include "rewrite/analysis.hpp"

namespace whereran::rewrite {
namespace {

void take_declared(const Declaration& declared, Fact& fact) {
  if (fact.type == Element::Unknown) fact.type = declared.type;
  if (!fact.whole && !is_floating(fact.type)) fact.whole = whole_numbers_of(fact.type);
  if (!declared.dims || fact.value) return;
  if (!fact.dims) fact.dims = declared.dims;
  for (size_t axis = 0; fact.dims->size() == declared.dims->size() && axis < fact.dims->size(); ++axis) {
    if (fact.dims->at(axis) < 0) fact.dims->at(axis) = declared.dims->at(axis);
  }
}

}  // namespace

const Scope::Entry* Scope::find(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return &found->second;
  return outer_ != nullptr ? outer_->find(name) : nullptr;
}

const Fact& Scope::fact(const std::string& name) const {
  static const Fact nothing;
  const Entry* entry = name.empty() ? nullptr : find(name);
  return entry != nullptr ? entry->fact : nothing;
}

std::vector<Fact> Scope::facts(const Strings& names) const {
  std::vector<Fact> all;
  for (const auto& name : names) all.push_back(fact(name));
  return all;
}

Analysis::Analysis(const Model& model, const Inferred& inferred) : model_(model), inferred_(inferred) {
  for_each_node(model.graph.nodes, [&](const Node& node) {
    for (const auto& name : node.outputs) {
      if (!names_.insert(name).second) reused_.insert(name);
    }
  });
  study(model.graph, nullptr);
}

void Analysis::learn(const std::string& name, Fact& fact) const {
  const auto known = inferred_.find(name);
  if (known != inferred_.end() && !reused_.contains(name)) take_declared(known->second, fact);
}

void Analysis::study(const Graph& graph, const Scope* outer) {
  Scope& scope = scopes_.emplace_back(outer);
  const auto declare = [&](const std::string& name) -> Scope::Entry& {
    names_.insert(name);
    scope.own(name).is_in_body = outer != nullptr;
    return scope.own(name);
  };
  for (const Weight& weight : graph.weights)
    std::tie(declare(weight.name).fact, scope.own(weight.name).weight) = std::pair(fact_of(weight), &weight);
  for (const Declaration& input : graph.inputs) {
    Fact& fact = declare(input.name).fact;
    // From version 4 on, a caller may give another value for a weight that is also an input.
    if (model_.ir_version >= 4) fact = {};
    take_declared(input, fact);
    if (outer == nullptr) continue;
    learn(input.name, fact);
    // ORT checks the shapes of a model's inputs, but not those of a body's, which may grow in each turn of a loop.
    if (fact.dims && !fact.value) std::ranges::fill(*fact.dims, -1);
  }
  std::unordered_map<std::string_view, Element> declared;
  for (const auto* list : {&graph.declared, &graph.outputs}) {
    for (const Declaration& each : *list) declared[each.name] = each.type;
  }
  for (const Node& node : graph.nodes) {
    positions_[node.id] = places_.size();
    places_.push_back({&node, &scope});
    names_.insert(node.name);
    for (const auto& name : node.inputs) {
      // Each scope is this object's own.
      if (const Scope::Entry* entry = scope.find(name)) const_cast<Scope::Entry*>(entry)->readers.push_back(&node);
    }
    for_each_body(node, [&](const Graph& body) { study(body, &scope); });
    const std::vector<Fact> facts = infer(node, model_.opset(), scope.facts(node.inputs));
    for (size_t slot = 0; slot < facts.size(); ++slot) {
      const std::string& name = node.outputs[slot];
      if (name.empty()) continue;
      Scope::Entry& entry = declare(name);
      std::tie(entry.fact, entry.producer) = std::pair(facts[slot], &node);
      // ORT only warns of a declared shape that is wrong, so only the type is taken.
      if (declared.contains(name)) take_declared(Declaration(name, declared.at(name)), entry.fact);
      learn(name, entry.fact);
    }
  }
  for (const Declaration& output : graph.outputs) {
    if (const Scope::Entry* entry = scope.find(output.name)) const_cast<Scope::Entry*>(entry)->is_output = true;
  }
}

}  // namespace whereran::rewrite
