#include "rules/nodes/cures.hpp"

#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline nodes {
namespace {

constexpr size_t kMostOperatorsNamed = 4;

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

std::string cure_for_group(const SessionReport& session, const Cost& cost, const OperatorGroup& group) {
  const auto lacks_quantized = [](const OperatorGroup& other) {
    return op::is_quantized(other.op) && other.reason == Reason::NoKernel;
  };
  if (op::is_quantized(group.op) && std::ranges::any_of(cost.operators, lacks_quantized))
    return "the provider lacks these quantized operators: use the model's float16 or float32 export";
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

std::string cure_for(const SessionReport& session, const Cost& cost) {
  if (cost.operators.empty()) return "the model only computes shapes, so it has nothing to accelerate";
  const OperatorGroup& costliest = cost.operators[0];
  std::string cure = cure_for_group(session, cost, costliest);
  const auto is_cured = [](const OperatorGroup& group) { return group.taken_when && group.whole_model; };
  const auto other = std::ranges::find_if(cost.operators, is_cured);
  if (other == cost.operators.end() || &*other == &costliest) return cure;
  return fmt("{}. To move {}, {}", cure, operators_like(cost, *other), tested_cure(cost, *other));
}

}  // namespace whereran::rules::inline nodes
