#include "fixing/proof.hpp"

#include "rewrite/apply.hpp"
#include "rewrite/excerpt.hpp"

namespace whereran::fixing {
namespace {

/// The values that one run keeps for the tests.
constexpr uint64_t kMostCapturedBytes = 48'000'000;
constexpr const char* kCrashesBefore = "ORT crashes or hangs on the nodes before it";

/// The inputs that have the type of an operator's data, unless their values set sizes or say where to read.
bool is_data(const rewrite::Node& node, int64_t opset, const std::string& tensor) {
  const auto slot = static_cast<size_t>(std::ranges::find(node.inputs, tensor) - node.inputs.begin());
  if (node.op.ends_with("Window") ||
      is_one_of(node.op, {"ConstantOfShape", "MelWeightMatrix", "NonMaxSuppression", "Range"}))
    return false;
  if (slot == 0 || slot == node.inputs.size()) return true;
  const rewrite::Schema* schema = rewrite::schema_at(node, opset);
  if (schema == nullptr || schema->input(slot) == nullptr || op::is_quantized(node.op) || node.op.contains("Roi"))
    return false;
  return schema->input(slot)->variable == schema->input(node.op == "Where" ? 1 : 0)->variable ||
         (node.op == "Attention" && slot == 2);
}

std::string form_of(const rewrite::Plan& plan, size_t id) {
  const rewrite::NodePlan& own = plan.nodes.at(id);
  std::string form;
  for (const rewrite::Node& node : own.rewritten ? own.rewritten->nodes : own.converted.value())
    form += rewrite::version_ban(node, plan.opset) + " ";
  return form;
}

}  // namespace

RewriteProver::Test RewriteProver::prepare(const rewrite::Plan& plan, size_t id) const {
  const auto& [node, scope] = analysis_.place_of(id);
  const std::optional<rewrite::Replacement>& rewritten = plan.nodes.at(id).rewritten;
  const rewrite::Excerpt excerpt = rewrite::excerpt_of(analysis_, plan, id);
  const int64_t opset = analysis_.model().opset();
  Test test{id,
            form_of(plan, id),
            rewrite::kind_of(*node, *scope, opset) + form_of(plan, id),
            {.topic = protocol::Topic::Test, .model = files_.add(excerpt.after), .other = files_.add(excerpt.before)}};
  test.question.leeway = {.is_exact = !rewritten || rewritten->inexact == nullptr,
                          .magnifies = op::magnifies_errors(node->op) ||
                                       contains_any(node->op, {"Softmax", "Sum", "Mean", "Pool", "Grid", "Rotary"}),
                          .rounds_to_steps = op::is_quantized(node->op) && node->op != "QuantizeLinear",
                          .hides_nan = is_one_of(node->op, {"GRU", "LSTM", "RNN"})};
  for (const rewrite::Declaration& input : excerpt.before.graph.inputs) {
    Dims dims = seen_.contains(input.name) ? seen_.at(input.name) : input.dims.value_or(Dims{-1});
    std::ranges::replace(dims, -1, 3);
    const rewrite::Range range = scope->fact(input.name).whole.value_or(rewrite::Range{});
    test.bytes += byte_count(input.type, element_count(dims).value_or(0));
    test.question.inputs.push_back(
        {input.name, input.type, dims, is_data(*node, opset, input.name), range.least, range.most});
  }
  return test;
}

void RewriteProver::run(std::span<Test> tests, std::map<size_t, std::string>& faults) {
  Strings tensors;
  for (const Test& test : tests) {
    for (const protocol::TestInput& input : test.question.inputs) {
      const rewrite::Scope::Entry& entry = *analysis_.place_of(test.id).scope->find(input.name);
      if (!entry.is_in_body && entry.producer != nullptr) add_unique(tensors, input.name);
    }
  }
  const protocol::Question capture{
      .topic = protocol::Topic::Capture,
      .model = tensors.empty() ? "" : files_.add(rewrite::up_to(analysis_.model(), tensors))};
  for (RuntimeWorker& worker : workers_) {
    bool has_values = false;
    for (Test& test : tests) {
      if (faults.contains(test.id)) continue;
      const std::string kind = fmt("{} {}", test.kind, worker.checked().request.runtime.library);
      test.question.is_thorough = !thorough_.contains(kind);
      if (!test.question.is_thorough && (!thorough_.at(kind).empty() || &worker != &workers_.front())) {
        if (!thorough_.at(kind).empty()) faults[test.id] = thorough_.at(kind);
        continue;
      }
      if (!has_values) {
        const std::string lack = worker.ask(capture).value_or(protocol::Answer{.fault = kCrashesBefore}).fault;
        if (!lack.empty()) {
          for (const Test& each : tests) faults.try_emplace(each.id, lack);
          return;
        }
      }
      const auto answer = worker.ask(test.question);
      has_values = answer.has_value();
      const std::string fault = answer ? answer->fault : "ORT crashes or hangs on it";
      if (test.question.is_thorough) thorough_[kind] = fault;
      if (!fault.empty()) faults[test.id] = fault;
    }
  }
}

std::map<size_t, std::string> RewriteProver::faults(const rewrite::Plan& plan, const std::set<size_t>& ids) {
  std::vector<Test> tests;
  for (const size_t id : ids) {
    if (!passed_.contains({id, form_of(plan, id)})) tests.push_back(prepare(plan, id));
  }
  std::map<size_t, std::string> found;
  for (size_t first = 0, end = 0; first < tests.size(); first = end) {
    for (uint64_t bytes = 0; end < tests.size() && (end == first || bytes + tests[end].bytes <= kMostCapturedBytes);
         ++end)
      bytes += tests[end].bytes;
    run(std::span(tests).subspan(first, end - first), found);
  }
  for (const Test& test : tests) {
    if (!found.contains(test.id)) passed_.emplace(test.id, test.form);
  }
  return found;
}

}  // namespace whereran::fixing
