#include "rules/shape_work.hpp"

#include <ranges>

#include "catalog/operators.hpp"

namespace whereran {
namespace {

/// A mask or a row of token ids for a large batch.
constexpr uint64_t kMostElements = 65536;
/// What an operator that grows may make: positions for a long sequence, or a few numbers.
constexpr uint64_t kMostGrownIndices = 4096;
constexpr uint64_t kMostGrownNumbers = 64;
/// Scales, lengths and counters.
constexpr uint64_t kMostSettings = 8;

/// What a tensor's values are made from. A node's outputs take the highest of its inputs.
enum class Origin : uint8_t { Shapes, Inputs, Data };

bool is_within(const Edge& edge, uint64_t most) { return elements_of(edge).value_or(most + 1) <= most; }

Origin origin_of_source(const Edge& edge) {
  switch (edge.source) {
    case Source::Constant:
      return is_index_type(edge.type) || is_within(edge, kMostGrownNumbers) ? Origin::Shapes : Origin::Data;
    case Source::Input:
      return is_within(edge, is_index_type(edge.type) ? kMostElements : kMostSettings) ? Origin::Inputs : Origin::Data;
    case Source::LoopState: return Origin::Inputs;
    case Source::Node: break;
  }
  return Origin::Data;
}

bool is_small(const PlacedGraph& graph, const PlacedNode& node, const Edge& output) {
  const bool is_index = is_index_type(output.type);
  if (!op::can_grow(node.op)) return elements_of(output).value_or(0) <= kMostElements;
  if (output.dims) return is_within(output, is_index ? kMostGrownIndices : kMostGrownNumbers);
  // It did not run. A single row of indices is as long as one dimension, or as a shape.
  const bool is_row = node.op == "Range" || (node.op == "ConstantOfShape" && !node.inputs.empty() &&
                                             is_within(graph.edges[node.inputs[0]], 1));
  return is_index && is_row;
}

Origin origin_of_outputs(const PlacedGraph& graph, const PlacedNode& node, const std::vector<Origin>& origins) {
  if (op::reads_only_shape(node.op)) return Origin::Shapes;
  if (node.outputs.empty() || !(op::is_bookkeeping(node.op) || op::is_copy(node.op))) return Origin::Data;
  Origin origin = Origin::Shapes;
  for (const size_t edge : node.inputs) origin = std::max(origin, origins[edge]);
  const auto fits = [&](size_t edge) { return is_small(graph, node, graph.edges[edge]); };
  const bool is_read_back = node.op == "MemcpyToHost" && origin == Origin::Inputs;
  return is_read_back || !std::ranges::all_of(node.outputs, fits) ? Origin::Data : origin;
}

/// A whole tensor is fetched from the device, only for its shape to be read.
bool fetches_for_shape(const PlacedGraph& graph, const Flow& flow, const PlacedNode& node,
                       const std::vector<Origin>& origins) {
  if (!op::reads_only_shape(node.op) || node.inputs.empty()) return false;
  const size_t edge = node.inputs[0];
  const std::optional<size_t> source = flow.producer[edge];
  return source && graph.nodes[*source].op == "MemcpyToHost" && origins[edge] != Origin::Shapes &&
         std::ranges::all_of(flow.consumers[edge],
                             [&](size_t other) { return op::reads_only_shape(graph.nodes[other].op); });
}

/// CPU nodes whose values become a sizeable output of the model without passing through the device.
std::vector<bool> find_answer_makers(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu) {
  std::vector<bool> makes_answer(graph.nodes.size());
  for (const size_t node : flow.order | std::views::reverse) {
    if (!on_cpu[node] || op::reads_only_shape(graph.nodes[node].op)) continue;
    makes_answer[node] = std::ranges::any_of(graph.nodes[node].outputs, [&](size_t edge) {
      return (graph.edges[edge].is_model_output && !is_within(graph.edges[edge], kMostSettings)) ||
             std::ranges::any_of(flow.consumers[edge], [&](size_t next) { return makes_answer[next]; });
    });
  }
  return makes_answer;
}

}  // namespace

std::vector<bool> find_shape_work(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu) {
  std::vector<Origin> origins;
  for (const Edge& edge : graph.edges) origins.push_back(origin_of_source(edge));
  const std::vector<bool> makes_answer = find_answer_makers(graph, flow, on_cpu);
  const bool device_has_work = has(on_cpu, false);

  std::vector<bool> harmless(graph.nodes.size());
  for (const size_t index : flow.order) {
    const PlacedNode& node = graph.nodes[index];
    const Origin origin = origin_of_outputs(graph, node, origins);
    for (const size_t edge : node.outputs) origins[edge] = origin;
    if (!on_cpu[index] || fetches_for_shape(graph, flow, node, origins)) continue;
    harmless[index] = origin == Origin::Shapes || (origin == Origin::Inputs && device_has_work && !makes_answer[index]);
  }
  return harmless;
}

}  // namespace whereran
