#include "rules/nodes/copies.hpp"

#include "rules/phrases.hpp"

namespace whereran::rules::inline nodes {
namespace {

class CopyLister {
 public:
  CopyLister(const PlacedGraph& graph, const Flow& flow, const Roles& roles)
      : graph_(graph), flow_(flow), roles_(roles.roles) {}

  std::vector<CopyResult> run() {
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const PlacedNode& node = graph_.nodes[i];
      if (roles_[i] != Role::Copy) continue;
      const bool is_to_cpu = node.op == "MemcpyToHost";
      const auto& host_side = is_to_cpu ? node.outputs : node.inputs;
      host_side.empty() ? (void)copies_.push_back({.tensor = node.name, .is_to_cpu = is_to_cpu})
                        : add(host_side[0], is_to_cpu, node.calls);
    }
    if (!graph_.edges_are_final) list_crossings();
    std::ranges::stable_sort(copies_, std::greater(), &CopyResult::bytes);
    return std::move(copies_);
  }

 private:
  [[nodiscard]] bool is_on_cpu(size_t node) const {
    return roles_[node] == Role::CpuWork || roles_[node] == Role::ShapeWork;
  }

  /// They stand in for the copy nodes, unless ORT's log has more of those.
  void list_crossings() {
    std::vector<CopyResult> logged = std::exchange(copies_, {});
    for (size_t edge = 0; edge < graph_.edges.size(); ++edge) {
      const std::optional<size_t> source = flow_.producer[edge];
      if (!source || roles_[*source] == Role::Copy) continue;
      const bool is_to_cpu = !is_on_cpu(*source);
      // A kernel takes shapes from the host, with no copy.
      const auto crosses = [&](size_t reader) {
        return is_on_cpu(reader) == is_to_cpu && roles_[is_to_cpu ? reader : *source] == Role::CpuWork;
      };
      if (std::ranges::any_of(flow_.consumers[edge], crosses)) add(edge, is_to_cpu, graph_.nodes[*source].calls);
    }
    for (size_t i = copies_.size(); i < logged.size(); ++i) copies_.push_back(logged[i]);
  }

  /// `edge` is on the host's side.
  void add(size_t edge, bool is_to_cpu, std::optional<uint64_t> calls) {
    const Edge& tensor = graph_.edges[edge];
    CopyResult& copy = copies_.emplace_back(CopyResult{.tensor = tensor.name, .is_to_cpu = is_to_cpu});
    if (const auto elements = calls == 0U ? 0 : elements_of(tensor))
      copy.bytes = calls.value_or(1) * byte_count(tensor.type, *elements);
    std::vector<size_t> neighbours = flow_.consumers[edge];
    if (!is_to_cpu) neighbours.assign(flow_.producer[edge] ? 1 : 0, flow_.producer[edge].value_or(0));
    if (neighbours.empty()) return;
    const size_t cause = std::ranges::max(neighbours, {}, [&](size_t node) { return roles_[node]; });
    copy.node = graph_.nodes[cause].name;
    copy.op = graph_.nodes[cause].op;
    if (is_on_cpu(cause)) copy.cause = roles_[cause] == Role::CpuWork ? CopyCause::CpuNode : CopyCause::ShapeWork;
  }

  const PlacedGraph& graph_;
  const Flow& flow_;
  const std::vector<Role>& roles_;
  std::vector<CopyResult> copies_;
};

}  // namespace

std::vector<CopyResult> list_copies(const PlacedGraph& graph, const Flow& flow, const Roles& roles) {
  return CopyLister(graph, flow, roles).run();
}

std::optional<std::string> graph_capture_obstacle(const PlacedGraph& graph, uint64_t copies) {
  Strings obstacles;
  if (copies > 0) obstacles.push_back(copies_text(copies, {}));
  for (const PlacedNode& node : graph.nodes) {
    if (is_one_of(node.op, {"If", "Loop", "Scan"})) add_unique(obstacles, "its " + node.op);
  }
  return obstacles.empty() ? std::nullopt : std::optional(join(obstacles, " and "));
}

}  // namespace whereran::rules::inline nodes
