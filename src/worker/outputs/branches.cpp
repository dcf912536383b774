#include "worker/outputs/branches.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr size_t kMostSwitches = 3;
constexpr int64_t kCachedTokens = 4;

/// A cache branch is not meant for an empty cache, and takes one new token. Nothing if the user chose the inputs.
std::optional<model::Inputs> with_a_cache(const TestedModel& tested) {
  InputRequest request{.seed = tested.spec().inputs.seed};
  for (const InputUsed& input : tested.inputs().used) {
    if (!input.file.empty()) return std::nullopt;
    if (input.name.contains("mask")) continue;
    Dims& dims = request.shapes[input.name] = input.dims;
    std::ranges::replace(dims, 0, kCachedTokens);
    const auto& declared = tested.graph().find_value(input.name)->dims;
    if (is_one_of(input.name, {"input_ids", "position_ids"}) && declared && !dims.empty() && declared->back() < 0)
      dims.back() = 1;
  }
  return model::make_inputs(tested.graph(), request);
}

void add_ifs_on(const model::Graph& graph, const model::Value& value, int depth, Strings& names) {
  constexpr int kMostSteps = 4;
  for (const size_t consumer : value.consumers) {
    const model::Node& node = graph.nodes[consumer];
    if (graph.input_of(node, 0) != &value) continue;
    if (node.op == "If") names.push_back(node.name);
    const bool passes_it_on = op::is_view(node.op) || is_one_of(node.op, {"Cast", "Not"});
    if (passes_it_on && depth < kMostSteps && !node.outputs.empty() && node.outputs[0] != model::kOmitted)
      add_ifs_on(graph, graph.values[node.outputs[0]], depth + 1, names);
  }
}

}  // namespace

std::vector<OtherBranch> other_branches(const TestedModel& tested) {
  std::vector<OtherBranch> branches;
  if (!std::ranges::contains(tested.graph().nodes, "If", &model::Node::op)) return branches;
  const std::vector<InputUsed>& used = tested.inputs().used;
  const bool has_empty = std::ranges::any_of(used, [](const InputUsed& input) { return has(input.dims, 0); });
  for (size_t i = 0; i < used.size() && branches.size() < kMostSwitches; ++i) {
    if (used[i].type != Element::Bool || element_count(used[i].dims) != 1U || !used[i].file.empty()) continue;
    const int other = tested.inputs().tensors[i].get(0) == 0 ? 1 : 0;
    auto inputs = has_empty ? with_a_cache(tested) : tested.inputs();
    if (!inputs) continue;
    inputs->tensors[i].set(0, other);
    branches.push_back({fmt("{} = {}", used[i].name, other), std::move(*inputs)});
    add_ifs_on(tested.graph(), *tested.graph().find_value(used[i].name), 0, branches.back().ifs);
  }
  return branches;
}

}  // namespace whereran::worker::inline outputs
