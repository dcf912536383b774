#include "rewrite/functions.hpp"

#include <set>

#include "catalog/providers.hpp"
#include "model/onnx/fields.hpp"
#include "model/onnx/skeleton.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace whereran::rewrite {
namespace {

const Function* function_of(const Model& model, const Node& call) {
  const auto found = std::ranges::find_if(model.functions, [&](const Function& function) {
    return std::tie(function.domain, function.name, function.overload) == std::tie(call.domain, call.op, call.overload);
  });
  return found == model.functions.end() ? nullptr : &*found;
}

std::set<const Function*> called_functions(const Model& model) {
  std::set<const Function*> called;
  const std::function<void(const Node&)> visit = [&](const Node& node) {
    const Function* function = function_of(model, node);
    if (function != nullptr && called.insert(function).second) for_each_node(function->nodes, visit);
  };
  for_each_node(model.graph.nodes, visit);
  return called;
}

class Inliner {
 public:
  Inliner(Model& model, const std::function<bool(size_t)>& is_chosen, std::map<size_t, size_t>& calls)
      : model_(model), is_chosen_(is_chosen), calls_(calls) {}

  void run(std::vector<Node>& nodes, int depth) {
    if (depth > model::kMostNesting)
      throw InputError(fmt("the model's functions nest more than {} deep", model::kMostNesting));
    for (Node& node : std::exchange(nodes, {})) {
      const Function* function = function_of(model_, node);
      if (function != nullptr) {
        std::vector<Node> body = body_of(node, *function);
        run(body, depth + 1);
        if (depth == 0) for_each_node(body, [&](const Node& each) { calls_[each.id] = node.id; });
        if (depth == 0 && !is_chosen_(node.id)) body = {node};
        std::ranges::move(body, back_inserter(nodes));
        continue;
      }
      for_each_body(node, [&](Graph& inner) { run(inner.nodes, depth); });
      nodes.push_back(std::move(node));
    }
  }

 private:
  std::vector<Node> body_of(const Node& call, const Function& function) {
    model_.opsets.insert(function.opsets.begin(), function.opsets.end());
    const auto first_output = std::ranges::find_if_not(call.outputs, &std::string::empty);
    const std::string prefix =
        fmt("{}/{}/", !call.name.empty() || first_output == call.outputs.end() ? call.name : *first_output, call.op);
    Options names{{"", ""}};
    for (size_t slot = 0; slot < function.inputs.size(); ++slot)
      names[function.inputs[slot]] = call.has_input(slot) ? call.inputs[slot] : "";
    for (size_t slot = 0; slot < function.outputs.size(); ++slot) {
      if (call.has_output(slot)) names.try_emplace(function.outputs[slot], call.outputs[slot]);
    }
    const auto rename = [&](std::string& name) { name = names.contains(name) ? names.at(name) : prefix + name; };
    std::vector<Node> body = function.nodes;
    for_each_node(body, [&](Node& node) {
      node.id = ++model_.last_id;
      if (node.id > model::kMostNodes)
        throw InputError(
            fmt("with its functions expanded, the model has more than {} nodes", count_text(model::kMostNodes)));
      if (!node.name.empty()) node.name = prefix + node.name;
      std::ranges::for_each(node.inputs, rename);
      std::ranges::for_each(node.outputs, rename);
      resolve_references(node, [&](std::string_view name) {
        const auto usual = std::ranges::find(function.defaults, name, &Attribute::name);
        return call.attribute(name) != nullptr || usual == function.defaults.end() ? call.attribute(name) : &*usual;
      });
      for_each_body(node, [&](Graph& inner) {
        for (Weight& weight : inner.weights) rename(weight.name);
        for (auto* list : {&inner.inputs, &inner.outputs, &inner.declared}) {
          for (Declaration& each : *list) rename(each.name);
        }
      });
    });
    // A function may return one of its inputs.
    for (size_t slot = 0; slot < function.outputs.size(); ++slot) {
      if (call.has_output(slot) && names.at(function.outputs[slot]) != call.outputs[slot])
        body.push_back({.op = "Identity",
                        .inputs = {names.at(function.outputs[slot])},
                        .outputs = {call.outputs[slot]},
                        .id = ++model_.last_id});
    }
    return body;
  }

  Model& model_;
  const std::function<bool(size_t)>& is_chosen_;
  std::map<size_t, size_t>& calls_;
};

}  // namespace

void resolve_references(Node& node, const std::function<const Attribute*(std::string_view)>& find) {
  for (Attribute& attribute : std::exchange(node.attributes, {})) {
    const Attribute* value = attribute.reference.empty() ? &attribute : find(attribute.reference);
    if (value != nullptr) node.attributes.emplace_back(*value).name = attribute.name;
  }
}

void drop_uncalled_functions(Model& model) {
  const std::set<const Function*> called = called_functions(model);
  std::vector<Function> kept;
  std::ranges::copy_if(model.functions, back_inserter(kept),
                       [&](const Function& each) { return called.contains(&each); });
  model.functions = std::move(kept);
}

Model with_calls_inlined(Model model, const std::function<bool(size_t)>& is_chosen, std::map<size_t, size_t>& calls) {
  if (model.functions.empty()) return model;
  const std::set<const Function*> before = called_functions(model);
  Inliner(model, is_chosen, calls).run(model.graph.nodes, 0);
  const std::set<const Function*> after = called_functions(model);
  std::vector<Function> kept;
  for (const Function& function : model.functions) {
    if (after.contains(&function) || !before.contains(&function)) kept.push_back(function);
  }
  model.functions = std::move(kept);
  return model;
}

}  // namespace whereran::rewrite
