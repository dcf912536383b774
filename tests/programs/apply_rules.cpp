// Applies a rule of fix wherever it fits a model, whatever a provider would take.
//
//   apply_rules                      prints each rule as "NAME exact|inexact OPERATOR..."
//   apply_rules RULE MODEL FOLDER    writes FOLDER/at-OPSET.onnx. The rule "opset" only moves the model

#include <iostream>

#include "model/editable/reading.hpp"
#include "model/editable/writing.hpp"
#include "rewrite/apply.hpp"
#include "rewrite/opsets.hpp"

namespace {

using namespace whereran;
using namespace whereran::rewrite;

Wishes wishes_for(const Rule& rule, const Model& model, int64_t opset) {
  Wishes wishes{.allows_inexact = true};
  for (const Node& node : model.graph.nodes) {
    if (!has(rules_for(node), &rule)) continue;
    wishes.targets.insert(node.id);
    wishes.banned.emplace(node.id, version_ban(node, opset));
    for (const Rule& other : all_rules()) {
      if (&other != &rule) wishes.banned.emplace(node.id, other.name);
    }
  }
  return wishes;
}

void write_forms(std::string_view name, const std::string& path, const std::string& folder) {
  const Model model = model::editable::read_model(path);
  Inferred declared;
  for (const Declaration& each : model.graph.declared) declared[each.name] = each;
  const Analysis analysis(model, declared);
  Offers offers([](const std::string&) { return Taken::Yes; }, model);
  const auto rule = std::ranges::find(all_rules(), name, &Rule::name);
  const bool only_moves = rule == all_rules().end();
  for (const int64_t opset :
       only_moves ? std::set<int64_t>{11, 13, 18, 22} : std::set<int64_t>{11, 18, model.opset()}) {
    const Wishes wishes = only_moves ? Wishes{} : wishes_for(*rule, model, opset);
    const auto plan = plan_at(opset, analysis, wishes, offers);
    const auto is_rewritten = [&](size_t id) { return plan->nodes.at(id).rewritten.has_value(); };
    if (!plan || (only_moves ? plan->added > 0 : std::ranges::none_of(wishes.targets, is_rewritten))) continue;
    model::editable::write_model(apply_plan(model, *plan, wishes.targets), fmt("{}/at-{}.onnx", folder, opset));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 4) write_forms(argv[1], argv[2], argv[3]);
  for (const Rule& rule : argc == 1 ? all_rules() : Rules{})
    std::cout << rule.name << (rule.is_exact() ? " exact " : " inexact ") << rule.ops << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
