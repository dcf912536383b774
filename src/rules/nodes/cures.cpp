#include "catalog/safe/text.hpp"
#include "rules/nodes/cost.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline nodes {
namespace {

constexpr size_t kMostOperatorsNamed = 4;
constexpr std::string_view kUseFloats = "use the model's float16 or float32 export";

std::string operators_like(const Cost& cost, const OperatorGroup& group) {
  Strings alike;
  for (const OperatorGroup& other : cost.operators) {
    if (other.reason == group.reason && other.taken_when == group.taken_when) add_unique(alike, other.op);
  }
  return join_some(alike, kMostOperatorsNamed);
}

std::string change_to_make(const Cost& cost, const OperatorGroup& group) {
  const std::string& change = group.taken_when.value();
  if (group.needs_an_option) return "run it " + change;
  return fmt("export {} {}", group.reason == Reason::Opset ? "the model" : operators_like(cost, group), change);
}

std::string tested_cure(const Cost& cost, const OperatorGroup& group) {
  return fmt("{}, which leaves {}", change_to_make(cost, group), group.whole_model.value());
}

bool lacks_quantized_operators(const Cost& cost) {
  return std::ranges::any_of(cost.operators, [](const OperatorGroup& group) {
    return op::is_quantized(group.op) && group.reason == Reason::NoKernel;
  });
}

std::string cure_for_group(const SessionReport& session, const Cost& cost, const OperatorGroup& group) {
  if (op::is_quantized(group.op) && lacks_quantized_operators(cost))
    return fmt("the provider lacks these quantized operators: {}", kUseFloats);
  if (group.taken_when && group.whole_model) return tested_cure(cost, group);
  if (group.taken_when) {
    return fmt("no cure could be tried on the whole model. {} alone is taken {}, so check an export with that change",
               group.op, *group.taken_when);
  }
  if (group.reason == Reason::NoKernel || group.whole_model)
    return fmt("replace {} in the model, or try a newer runtime or another provider", operators_like(cost, group));
  if (group.reason == Reason::Unknown && session.made_by)
    return "`whereran check MODEL` asks the provider why it refused these nodes";
  return "try a newer runtime or another provider";
}

bool is_cured(const OperatorGroup& group) { return group.taken_when && group.whole_model; }

std::string cure_by_hand(const SessionReport& session, const Cost& cost) {
  const OperatorGroup& costliest = cost.operators[0];
  std::string cure = cure_for_group(session, cost, costliest);
  const auto other = std::ranges::find_if(cost.operators, is_cured);
  if (other == cost.operators.end() || &*other == &costliest) return cure;
  return fmt("{}. To move {}, {}", cure, operators_like(cost, *other), tested_cure(cost, *other));
}

/// With the flags that decide the placement, and those without which the model may not run.
std::string fix_command(const SessionEvidence& evidence, bool is_inexact) {
  const SessionSpec& request = evidence.request;
  const std::string& folder = evidence.plan.folder;
  const std::string model = evidence.watched && !request.model.ends_with(".onnx") ? "MODEL" : request.model;
  const std::string source = folder.empty() ? model : folder;
  const std::string out =
      fmt("{}{}", source.contains("fixed") ? "fixed-again" : "fixed", folder.empty() ? ".onnx" : "");
  Strings words{"whereran", "fix", source, "--out", out};
  // A part's inputs are derived from those of its folder.
  const InputRequest inputs = folder.empty() ? request.inputs : InputRequest{};
  const auto add = [&](const char* flag, const std::string& value) { words.insert(words.end(), {flag, value}); };
  if (is_inexact) words.emplace_back("--inexact");
  if (evidence.plan.predicts) words.emplace_back("--predict");
  if (request.runtime.found_by == "--runtime") add("--runtime", runtime_home(request.runtime.library));
  if (request.runtime.preload != Preload::None) add("--preload", std::string(name_of(request.runtime.preload)));
  for (const ProviderChoice& choice : request.providers) {
    const bool is_implied = choice.id == kCpu || (evidence.plan.predicts && choice.options.empty());
    const bool is_whole = !choice_text(choice).contains(kWithheld) && !evidence.watched;
    if (!is_implied) add("--provider", is_whole ? choice_text(choice) : choice.id);
  }
  for (const auto& library : request.provider_libraries) add("--provider-library", library);
  for (const auto& library : request.custom_op_libraries) add("--custom-ops", library);
  for (const auto& [name, size] : inputs.dims) add("--dim", fmt("{}={}", name, size));
  for (const auto& [name, dims] : inputs.shapes) {
    if (!dims.empty() && !evidence.watched) add("--shape", fmt("{}={}", name, shape_text(dims)));
  }
  for (const auto& file : inputs.files) add("--inputs", file);
  std::ranges::transform(words, words.begin(), shell_quote);
  return join(words, " ");
}

}  // namespace

std::string trial_text(const ChangeTrial& trial) {
  const auto& [before, after, changes_outputs] = trial;
  if (changes_outputs) return "wrong outputs";
  if (after.has_all) return "every node on the CPU";
  const std::string copies = copies_text(after.copies, {}) +
                             (after.copies > before.copies ? fmt(" in place of {}", count_text(before.copies)) : "");
  if (after.nodes == 0) return "nothing on the CPU";
  return fmt("{} on the CPU{} and {}", counted(after.nodes, "node"),
             after.operators.empty() ? "" : fmt(" ({})", join_some(after.operators, kMostOperatorsNamed)), copies);
}

std::string cure_for(const SessionEvidence& evidence, const SessionReport& session, const Cost& cost) {
  if (cost.operators.empty()) return "the model only computes shapes, so it has nothing to accelerate";
  Strings rewritable;
  bool is_inexact = false;
  for (const OperatorGroup& group : cost.operators) {
    if (group.cure == KnownCure::None || evidence.plan.is_for_fix || evidence.engine) continue;
    add_unique(rewritable, group.op);
    is_inexact |= group.cure == KnownCure::Inexact;
  }
  if (rewritable.empty()) return cure_by_hand(session, cost);
  const std::string cure = fmt("`{}` rewrites {} for this provider, and tests the result",
                               fix_command(evidence, is_inexact), join_some(rewritable, kMostOperatorsNamed));
  if (lacks_quantized_operators(cost)) return fmt("{}. Or {}", cure, kUseFloats);
  const auto tested = std::ranges::find_if(cost.operators, is_cured);
  return tested != cost.operators.end() ? fmt("{}. Or {}", cure, tested_cure(cost, *tested)) : cure;
}

}  // namespace whereran::rules::inline nodes
