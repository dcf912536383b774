#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

Values function_body(Site& s) {
  const Schema* schema = schema_at(s.node(), newest_opset());
  require(schema != nullptr && schema->body);
  return s.expand(*schema->body);
}

}  // namespace

const Rules& all_rules() {
  static const Rules rules = [] {
    Rules all;
    for (const Rules& part :
         {arithmetic_rules(), attention_rules(), fourier_rules(), layout_rules(), normalisation_rules(),
          pooling_rules(), quantized_rules(), recurrent_rules(), selection_rules(), transcendental_rules(),
          Rules{{"function-body", "*", function_body}}, type_rules()})
      all.insert(all.end(), part.begin(), part.end());
    // Another type is a smaller change than other operators.
    std::ranges::stable_sort(all, {}, [](const Rule& rule) {
      return rule.fidelity == Fidelity::InexactAndCheaper               ? 0
             : !rule.is_exact()                                         ? 3
             : rule.name.contains("in-") && !rule.name.contains("-by-") ? 1
                                                                        : 2;
    });
    return all;
  }();
  return rules;
}

std::vector<const Rule*> rules_for(const Node& node) {
  const std::string name = fmt(" {}{}{} ", node.domain, node.domain.empty() ? "" : ":", node.op);
  std::vector<const Rule*> found;
  for (const Rule& rule : all_rules()) {
    if (rule.ops == "*" || fmt(" {} ", rule.ops).contains(name)) found.push_back(&rule);
  }
  return found;
}

}  // namespace whereran::rewrite::inline catalogue
