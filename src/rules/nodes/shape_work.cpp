#include <ranges>

#include "rules/nodes/placement.hpp"

namespace whereran::rules::inline nodes {
namespace {

/// Shapes, scales and counters: a tensor up to this size costs less than the call that handles it.
constexpr uint64_t kFewElements = 64;
/// An input of floats that is no larger is a setting, and not data.
constexpr uint64_t kMostSettings = 8;
/// What all larger bookkeeping may handle in one run, in any model: some tens of microseconds.
constexpr double kElementsAlwaysAllowed = 65536;
/// A GPU does some 10,000 operations while the CPU handles one element, so this is about a fifth of its time.
constexpr double kDeviceOperationsAnElement = 50'000;

/// What a tensor's values are made from. A node's outputs take the highest of its inputs.
enum class Origin : uint8_t { Shapes, Inputs, Data };

bool is_within(const Edge& edge, uint64_t most) { return elements_of(edge).value_or(most + 1) <= most; }

Origin origin_of_source(const Edge& edge) {
  switch (edge.source) {
    case Source::Constant:
      return is_index_type(edge.type) || is_within(edge, kFewElements) ? Origin::Shapes : Origin::Data;
    case Source::Input:
      return is_index_type(edge.type) || is_within(edge, kMostSettings) ? Origin::Inputs : Origin::Data;
    case Source::LoopState: return Origin::Inputs;
    case Source::Node: break;
  }
  return Origin::Data;
}

class Tracer {
 public:
  Tracer(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu)
      : graph_(graph), flow_(flow), on_cpu_(on_cpu), handled_(graph.nodes.size()) {
    for (const Edge& edge : graph.edges) {
      origins_.push_back(origin_of_source(edge));
      sizes_.push_back(static_cast<double>(elements_of(edge).value_or(1)));
    }
  }

  std::vector<bool> find() {
    const std::vector<bool> makes_answer = find_answer_makers();
    bool device_has_work = false;
    double device_operations = 0;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (on_cpu_[i] || !did_work(graph_.nodes[i])) continue;
      device_has_work = true;
      device_operations += graph_.nodes[i].arithmetic.value_or(0);
    }

    std::vector<bool> harmless(graph_.nodes.size());
    double handled = 0;
    for (const size_t index : flow_.order) {
      const PlacedNode& node = graph_.nodes[index];
      const Origin origin = follow(index);
      if (!on_cpu_[index] || fetches_for_shape(node)) continue;
      const bool only_prepares = device_has_work && (!makes_answer[index] || op::is_view(node.op));
      harmless[index] = origin == Origin::Shapes || (origin == Origin::Inputs && only_prepares);
      if (harmless[index]) handled += handled_[index];
    }
    if (graph_.has_guessed_sizes ||
        handled <= std::max(kElementsAlwaysAllowed, device_operations / kDeviceOperationsAnElement))
      return harmless;
    for (size_t i = 0; i < harmless.size(); ++i) harmless[i] = harmless[i] && handled_[i] == 0;
    return harmless;
  }

 private:
  /// Works out the origin and size of a node's outputs, and how many elements it handles.
  Origin follow(size_t index) {
    const PlacedNode& node = graph_.nodes[index];
    const Origin origin = on_cpu_[index] && reads_back(node) ? Origin::Data : origin_of_outputs(node);
    double largest = 0;
    for (const size_t edge : node.outputs) {
      origins_[edge] = origin;
      if (!graph_.edges[edge].dims) sizes_[edge] = size_without_a_run(node);
      largest = std::max(largest, sizes_[edge]);
    }
    for (const size_t edge : node.inputs) {
      if (!op::moves_data(node.op)) largest = std::max(largest, sizes_[edge]);
    }
    const auto calls = static_cast<double>(std::max<uint64_t>(node.calls.value_or(1), 1));
    handled_[index] = largest <= kFewElements || op::is_view(node.op) ? 0 : largest * calls;
    return origin;
  }

  [[nodiscard]] Origin origin_of_outputs(const PlacedNode& node) const {
    if (op::reads_only_shape(node.op)) return Origin::Shapes;
    if (node.outputs.empty() || !(op::is_bookkeeping(node.op) || op::is_copy(node.op))) return Origin::Data;
    Origin origin = Origin::Shapes;
    for (const size_t edge : node.inputs) origin = std::max(origin, origins_[edge]);
    const bool is_read_back = node.op == "MemcpyToHost" && origin == Origin::Inputs;
    return is_read_back || may_be_of_any_size(node) ? Origin::Data : origin;
  }

  /// In a graph that shows no copies: it takes from the device what was made there from the model's inputs.
  [[nodiscard]] bool reads_back(const PlacedNode& node) const {
    return !op::reads_only_shape(node.op) && std::ranges::any_of(node.inputs, [&](size_t edge) {
      return crosses_unseen(edge) && origins_[edge] == Origin::Inputs;
    });
  }

  [[nodiscard]] bool crosses_unseen(size_t edge) const {
    const std::optional<size_t> source = flow_.producer[edge];
    return !graph_.edges_are_final && source && !on_cpu_[*source];
  }

  /// It grows a tensor, and did not run. A single row of indices is only as long as one dimension, or as a shape.
  [[nodiscard]] bool may_be_of_any_size(const PlacedNode& node) const {
    const Edge& output = graph_.edges[node.outputs[0]];
    if (!op::can_grow(node.op) || output.dims || graph_.has_guessed_sizes) return false;
    const bool is_row = node.op == "Range" || (node.op == "ConstantOfShape" && !node.inputs.empty() &&
                                               is_within(graph_.edges[node.inputs[0]], 1));
    return !is_row || !is_index_type(output.type);
  }

  /// The most that broadcasting can make of its inputs. A shape, or a selection, counts as one element.
  [[nodiscard]] double size_without_a_run(const PlacedNode& node) const {
    if (op::reads_only_shape(node.op) || node.op == "Slice" || node.op.starts_with("Reduce")) return 1;
    double size = 1;
    for (const size_t edge : node.inputs | std::views::drop(node.op.starts_with("Gather") ? 1 : 0)) {
      if (sizes_[edge] <= kMostSettings) continue;
      size = op::moves_data(node.op) ? size + sizes_[edge] : size * sizes_[edge];
    }
    return size;
  }

  /// A whole tensor is fetched from the device, only for its shape to be read.
  [[nodiscard]] bool fetches_for_shape(const PlacedNode& node) const {
    if (!op::reads_only_shape(node.op) || node.inputs.empty()) return false;
    const size_t edge = node.inputs[0];
    const std::optional<size_t> source = flow_.producer[edge];
    const auto reads_shape = [&](size_t other) { return op::reads_only_shape(graph_.nodes[other].op); };
    return source && graph_.nodes[*source].op == "MemcpyToHost" && origins_[edge] != Origin::Shapes &&
           std::ranges::all_of(flow_.consumers[edge], reads_shape);
  }

  /// CPU nodes whose values become a sizeable output of the model, or of a body, without passing through the device.
  [[nodiscard]] std::vector<bool> find_answer_makers() const {
    std::vector<bool> makes_answer(graph_.nodes.size());
    for (const size_t index : flow_.order | std::views::reverse) {
      const PlacedNode& node = graph_.nodes[index];
      if (!on_cpu_[index] || op::reads_only_shape(node.op)) continue;
      makes_answer[index] = std::ranges::any_of(node.outputs, [&](size_t edge) {
        const auto& readers = flow_.consumers[edge];
        const bool is_output = graph_.edges[edge].is_model_output || (!node.subgraph.empty() && readers.empty());
        return (is_output && !is_within(graph_.edges[edge], kMostSettings)) ||
               std::ranges::any_of(readers, [&](size_t next) { return makes_answer[next]; });
      });
    }
    return makes_answer;
  }

  const PlacedGraph& graph_;
  const Flow& flow_;
  const std::vector<bool>& on_cpu_;
  std::vector<Origin> origins_;
  /// Each edge's elements.
  std::vector<double> sizes_;
  /// The elements that each node handles in one run; 0 if they are few.
  std::vector<double> handled_;
};

}  // namespace

std::vector<bool> find_shape_work(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu) {
  return Tracer(graph, flow, on_cpu).find();
}

}  // namespace whereran::rules::inline nodes
