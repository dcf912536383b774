#include "worker/outputs/branches.hpp"

#include "catalog/decoders.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr size_t kMostSwitches = 3;
constexpr int64_t kCachedTokens = 4;

const InputUsed* growing_cache(const TestedModel& tested) {
  const auto& used = tested.inputs().used;
  const auto found = std::ranges::find_if(used, is_growing_cache, &InputUsed::name);
  return found == used.end() || found->dims.size() < 3 ? nullptr : &*found;
}

/// Generated inputs for a decoder's first step, or for a step that takes one new token and a cache.
model::Inputs inputs_for_step(const TestedModel& tested, DecoderStep step) {
  InputRequest request{.seed = tested.spec().inputs.seed, .hints = tested.spec().inputs.hints};
  for (const InputUsed& input : tested.inputs().used) {
    const auto& declared = tested.graph().find_value(input.name)->dims;
    const bool is_tokens = is_one_of(input.name, {"input_ids", "position_ids", "cache_position", "inputs_embeds"});
    // The others follow from these, or are left empty by an application's first step.
    if (!declared || input.name.contains("mask") || (is_encoder_cache(input.name) && has(input.dims, 0))) continue;
    Dims& dims = request.shapes[input.name] = input.dims;
    const size_t axis = is_tokens ? std::min<size_t>(1, dims.size() - 1) : dims.size() - 2;
    if (axis >= dims.size() || declared->at(axis) >= 0) continue;
    if (is_growing_cache(input.name)) dims[axis] = step == DecoderStep::Cached ? kCachedTokens : 0;
    if (is_tokens) dims[axis] = step == DecoderStep::Cached ? 1 : kCachedTokens;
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

/// Nothing unless the model is a decoder that can take the step that these inputs do not.
std::optional<OtherBranch> other_step(const TestedModel& tested) {
  const InputUsed* cache = growing_cache(tested);
  if (cache == nullptr) return std::nullopt;
  const model::Value* choice = tested.graph().find_value("use_cache_branch");
  const model::Tensor* chosen = find_tensor(tested.inputs().tensors, "use_cache_branch");
  const bool is_cached = chosen != nullptr && chosen->size() == 1 ? chosen->get(0) != 0 : !has(cache->dims, 0);
  // Of a decoder that is split in two, this is the part for the cached steps.
  if (is_cached && chosen == nullptr && std::ranges::any_of(tested.inputs().used, is_encoder_cache, &InputUsed::name))
    return std::nullopt;
  OtherBranch branch{is_cached ? "an empty cache" : fmt("a cache of {} tokens", kCachedTokens),
                     inputs_for_step(tested, is_cached ? DecoderStep::First : DecoderStep::Cached)};
  if (chosen == nullptr)
    return growing_cache(tested.with_inputs(branch.inputs))->dims != cache->dims ? std::optional(branch) : std::nullopt;
  branch.change = fmt("use_cache_branch = {}", is_cached ? 0 : 1);
  add_ifs_on(tested.graph(), *choice, 0, branch.ifs);
  return branch;
}

}  // namespace

std::vector<OtherBranch> other_branches(const TestedModel& tested) {
  std::vector<OtherBranch> branches;
  if (auto step = other_step(tested)) branches.push_back(std::move(*step));
  if (!std::ranges::contains(tested.graph().nodes, "If", &model::Node::op)) return branches;
  const std::vector<InputUsed>& used = tested.inputs().used;
  for (size_t i = 0; i < used.size() && branches.size() < kMostSwitches; ++i) {
    if (used[i].type != Element::Bool || element_count(used[i].dims) != 1U || !used[i].file.empty()) continue;
    if (used[i].name == "use_cache_branch" && growing_cache(tested) != nullptr) continue;
    const int other = tested.inputs().tensors[i].get(0) == 0 ? 1 : 0;
    branches.push_back({fmt("{} = {}", used[i].name, other), tested.inputs()});
    branches.back().inputs.tensors[i].set(0, other);
    add_ifs_on(tested.graph(), *tested.graph().find_value(used[i].name), 0, branches.back().ifs);
  }
  return branches;
}

}  // namespace whereran::worker::inline outputs
