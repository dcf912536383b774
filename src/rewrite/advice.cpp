#include "rewrite/advice.hpp"

#include "model/editable/reading.hpp"
#include "model/editable/writing.hpp"
#include "rewrite/apply.hpp"
#include "rewrite/functions.hpp"

namespace whereran::rewrite {

std::optional<std::string> moved_to_opset(std::string_view bytes, int64_t opset, const Inferred& inferred) {
  std::map<size_t, size_t> calls;
  const Model model = with_calls_inlined(model::editable::parse_model(bytes), [](size_t) { return true; }, calls);
  Offers takes_all([](const std::string&) { return Taken::Yes; }, model);
  const auto plan = plan_at(opset, Analysis(model, inferred), {}, takes_all);
  if (!plan || plan->added > 0) return std::nullopt;
  return model::editable::with_weights_in_place(apply_plan(model, *plan, {}));
}

KnownCure cure_of(std::string_view bytes, const AskProvider& ask) {
  // Nearly every provider has its kernels at this one, and it has all that rewrites are made of.
  constexpr int64_t kWellServed = 18;
  const Model model = model::editable::parse_model(bytes);
  const Inferred nothing;
  const Analysis analysis(model, nothing);
  const size_t id = model.graph.nodes.at(0).id;
  Offers offers(ask, model);
  for (const int64_t opset : {model.opset(), kWellServed}) {
    const auto plan = plan_at(opset, analysis, {.targets = {id}, .allows_inexact = true}, offers);
    const auto& rewritten = plan ? plan->nodes.at(id).rewritten : std::nullopt;
    // Casts that stay on the CPU are only worth it for more than bookkeeping.
    if (!rewritten || (!rewritten->leftovers.empty() && !op::is_quantized(model.graph.nodes[0].op))) continue;
    return rewritten->inexact != nullptr ? KnownCure::Inexact : KnownCure::Exact;
  }
  return KnownCure::None;
}

}  // namespace whereran::rewrite
