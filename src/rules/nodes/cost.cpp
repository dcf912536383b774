#include "rules/nodes/cost.hpp"

#include <set>
#include <tuple>

#include "rules/phrases.hpp"

namespace whereran::rules::inline nodes {
namespace {

/// The time and arithmetic of an If, Loop or Scan are those of the nodes inside it, which are counted themselves.
void add_own(std::optional<double>& sum, const PlacedNode& node, const std::optional<double>& amount) {
  if (amount) sum = sum.value_or(0) + (node.has_body ? 0 : *amount);
}

/// Why ORT would refuse to capture the graph: "28 copies", "its If". Nothing if it would not.
std::optional<std::string> graph_capture_obstacle(const PlacedGraph& graph, uint64_t copies) {
  Strings obstacles;
  if (copies > 0) obstacles.push_back(copies_text(copies, {}));
  for (const PlacedNode& node : graph.nodes) {
    if (is_one_of(node.op, {"If", "Loop", "Scan"})) add_unique(obstacles, "its " + node.op);
  }
  return unless_empty(join(obstacles, " and "));
}

/// In one run, if the tensor is copied once for each of `calls`.
std::optional<uint64_t> copied_bytes(const Edge& tensor, std::optional<uint64_t> calls) {
  const auto elements = calls == 0U ? 0 : elements_of(tensor);
  if (!elements) return std::nullopt;
  return calls.value_or(1) * byte_count(tensor.type, *elements);
}

class Coster {
 public:
  Coster(const PlacedGraph& graph, const Flow& flow, const Roles& roles) : graph_(graph), flow_(flow), roles_(roles) {}

  void add_shares(Cost& cost, const Strings& active) const {
    for (const auto& provider : active) cost.providers.push_back({.provider = provider});
    std::optional<double> total;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const PlacedNode& node = graph_.nodes[i];
      if (roles_.roles[i] == Role::Copy) continue;
      auto share = std::ranges::find(cost.providers, node.provider, &ProviderShare::provider);
      if (share == cost.providers.end()) share = cost.providers.insert(share, {.provider = node.provider});
      ++share->nodes;
      add_own(share->arithmetic_share, node, node.arithmetic);
      add_own(total, node, node.arithmetic);
      if (roles_.roles[i] == Role::ShapeWork) ++cost.shape_nodes;
      if (!is_cpu_work(i)) continue;
      ++cost.cpu_nodes;
      add_own(cost.cpu_ms, node, node.cpu_ms);
      add_own(cost.cpu_arithmetic_share, node, node.arithmetic);
    }
    const bool is_estimated = total > 0 && !lacks_estimates();
    const auto divide = [&](std::optional<double>& part) {
      part = is_estimated ? std::optional(part.value_or(0) / *total) : std::nullopt;
    };
    for (ProviderShare& share : cost.providers) divide(share.arithmetic_share);
    divide(cost.cpu_arithmetic_share);
  }

  void add_operators(Cost& cost) const {
    std::map<std::tuple<std::string, Reason, std::string>, OperatorGroup> groups;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const std::optional<Reason> reason = roles_.reasons[i];
      if (!is_cpu_work(i) || !reason) continue;
      const PlacedNode& node = graph_.nodes[i];
      const std::string detail = detail_of(node, *reason);
      OperatorGroup& group = groups[{node.op, *reason, detail}];
      if (group.nodes++ == 0) group = {node.op, *reason, 1, std::nullopt, node.name, detail};
      add_own(group.cpu_ms, node, node.cpu_ms);
      if (!node.probe) continue;
      const Probe& probe = graph_.probes[*node.probe];
      const bool is_cured_by_opset = reason == Reason::Opset && (!probe.trial || probe.trial->is_improvement());
      group.cure = is_cured_by_opset ? KnownCure::Exact : probe.rewrite;
      if (!probe.change || probe.change->reason != reason) continue;
      group.needs_an_option = probe.change->as<WithOption>() != nullptr;
      if (!probe.trial || probe.trial->is_improvement()) group.taken_when = probe.change->text();
      group.whole_model = probe.trial.transform(trial_text);
    }
    for (auto& [key, group] : groups) cost.operators.push_back(std::move(group));
    // Causes come before what they drag along.
    std::ranges::stable_sort(cost.operators, std::greater(), [](const OperatorGroup& group) {
      return std::tuple(group.reason != Reason::Downstream, group.cpu_ms, group.nodes);
    });
  }

  void add_islands(Cost& cost) const {
    std::vector<bool> visited(graph_.nodes.size());
    std::set<size_t> all_copies;
    for (size_t start = 0; start < graph_.nodes.size(); ++start) {
      if (!is_cpu_work(start) || visited[start]) continue;
      const std::vector<size_t> members = connected_to(start, visited);
      const std::set<size_t> copies = copied_edges(members);
      all_copies.insert(copies.begin(), copies.end());
      cost.islands.push_back(describe(members, copies));
    }
    std::ranges::stable_sort(cost.islands, std::greater(), [](const Island& island) {
      return std::tuple(island.cpu_ms, island.copied_bytes, island.nodes);
    });
    cost.copies = all_copies.size();
    cost.copied_bytes = bytes_of(all_copies);
    cost.every_copy = list_copies();
    cost.other_copies = cost.every_copy.size() - std::min<uint64_t>(cost.every_copy.size(), cost.copies);
    cost.graph_capture_obstacle = graph_capture_obstacle(graph_, cost.all_copies());
  }

 private:
  [[nodiscard]] bool is_cpu_work(size_t node) const { return roles_.roles[node] == Role::CpuWork; }
  [[nodiscard]] bool is_on_cpu(size_t node) const { return is_cpu_work(node) || roles_.roles[node] == Role::ShapeWork; }

  /// Shares of a total that leaves out many nodes, or a whole partition, would mislead.
  [[nodiscard]] bool lacks_estimates() const {
    constexpr size_t kOneIn = 10;
    size_t missing = 0;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const PlacedNode& node = graph_.nodes[i];
      if (node.arithmetic || node.has_body || roles_.roles[i] == Role::Copy) continue;
      if (node.is_partition) return true;
      ++missing;
    }
    return missing * kOneIn > graph_.nodes.size();
  }

  [[nodiscard]] std::string detail_of(const PlacedNode& node, Reason reason) const {
    if (reason == Reason::ProviderInactive) return "not offered to any accelerator";
    if (node.serves_cpu_nodes) return "ORT added it to serve other CPU nodes";
    if (node.forced_to_cpu) return "ORT kept it where its inputs are";
    if (graph_.probes.empty() && !graph_.edges_are_final) return "the provider was not asked about it";
    if (!node.probe || !graph_.probes[*node.probe].taken_as_it_is)
      return "the provider could not be asked about it alone";
    const Probe& probe = graph_.probes[*node.probe];
    const std::string it = probe.op == node.op ? "it" : "its " + probe.op;
    if (probe.change && probe.trial && !probe.trial->is_improvement())
      return fmt("{} is refused, and {} the model is no better: {}", it, probe.change->text(),
                 trial_text(*probe.trial));
    if (probe.change) return fmt("{} {} is taken", probe.change->text(), it);
    if (reason == Reason::Downstream) return fmt("away from other CPU nodes {} is taken", it);
    if (reason == Reason::Unknown) return fmt("alone {} is taken, so the cause is in the nodes around it", it);
    return fmt("{} is refused{}", it, probe.variants_tried > 0 ? " in every variant tried" : "");
  }

  std::vector<size_t> connected_to(size_t start, std::vector<bool>& visited) const {
    std::vector<size_t> members;
    const auto visit = [&](size_t node) {
      if (!is_cpu_work(node) || visited[node]) return;
      visited[node] = true;
      members.push_back(node);
    };
    visit(start);
    for (size_t at = 0; at < members.size(); ++at) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
      const PlacedNode& node = graph_.nodes[members[at]];
      for (const size_t edge : node.inputs) {
        if (const auto source = flow_.producer[edge]) visit(*source);
      }
      for (const size_t edge : node.outputs) std::ranges::for_each(flow_.consumers[edge], visit);
    }
    return members;
  }

  /// The host's side of each copy. Where ORT shows no copy nodes, every edge to or from the provider is one.
  [[nodiscard]] std::set<size_t> copied_edges(const std::vector<size_t>& members) const {
    const Role across = graph_.edges_are_final ? Role::Copy : Role::Accelerated;
    const auto is_across = [&](size_t node) { return roles_.roles[node] == across; };
    std::set<size_t> edges;
    for (const size_t member : members) {
      for (const size_t edge : graph_.nodes[member].inputs) {
        if (const auto source = flow_.producer[edge]; source && is_across(*source)) edges.insert(edge);
      }
      for (const size_t edge : graph_.nodes[member].outputs) {
        if (std::ranges::any_of(flow_.consumers[edge], is_across)) edges.insert(edge);
      }
    }
    return edges;
  }

  [[nodiscard]] std::optional<uint64_t> bytes_of(const std::set<size_t>& edges) const {
    uint64_t bytes = 0;
    for (const size_t edge : edges) {
      const std::optional<size_t> source = flow_.producer[edge];
      const auto own = copied_bytes(graph_.edges[edge], source ? graph_.nodes[*source].calls : std::nullopt);
      if (!own) return std::nullopt;
      bytes += *own;
    }
    return bytes;
  }

  [[nodiscard]] Island describe(std::vector<size_t> members, const std::set<size_t>& copies) const {
    std::ranges::stable_sort(members, std::greater(), [&](size_t node) { return graph_.nodes[node].cpu_ms; });
    Island island{.nodes = members.size(),
                  .main_node = graph_.nodes[members[0]].name,
                  .copies = copies.size(),
                  .copied_bytes = bytes_of(copies)};
    for (const size_t member : members) {
      const PlacedNode& node = graph_.nodes[member];
      add_unique(island.ops, node.op);
      add_own(island.cpu_ms, node, node.cpu_ms);
    }
    return island;
  }

  /// Every copy between the CPU and a device inside the graph, the largest first.
  [[nodiscard]] std::vector<CopyResult> list_copies() const {
    // Where ORT shows no copy nodes, the crossings stand in for them, unless ORT's log has more of those.
    std::vector<CopyResult> copies = graph_.edges_are_final ? std::vector<CopyResult>{} : list_crossings();
    const size_t crossings = copies.size();
    size_t logged = 0;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (roles_.roles[i] != Role::Copy || ++logged <= crossings) continue;
      const PlacedNode& node = graph_.nodes[i];
      const bool is_to_cpu = node.op == "MemcpyToHost";
      const auto& host_side = is_to_cpu ? node.outputs : node.inputs;
      copies.push_back(host_side.empty() ? CopyResult{node.name, is_to_cpu}
                                         : copy_of(host_side[0], is_to_cpu, node.calls));
    }
    std::ranges::stable_sort(copies, std::greater(), &CopyResult::bytes);
    return copies;
  }

  [[nodiscard]] std::vector<CopyResult> list_crossings() const {
    std::vector<CopyResult> copies;
    for (size_t edge = 0; edge < graph_.edges.size(); ++edge) {
      const std::optional<size_t> source = flow_.producer[edge];
      if (!source || roles_.roles[*source] == Role::Copy) continue;
      const bool is_to_cpu = !is_on_cpu(*source);
      // A kernel takes shapes from the host, with no copy.
      const auto crosses = [&](size_t reader) {
        return is_on_cpu(reader) == is_to_cpu && is_cpu_work(is_to_cpu ? reader : *source);
      };
      if (std::ranges::any_of(flow_.consumers[edge], crosses))
        copies.push_back(copy_of(edge, is_to_cpu, graph_.nodes[*source].calls));
    }
    return copies;
  }

  /// `edge` is on the host's side.
  [[nodiscard]] CopyResult copy_of(size_t edge, bool is_to_cpu, std::optional<uint64_t> calls) const {
    const Edge& tensor = graph_.edges[edge];
    CopyResult copy{.tensor = tensor.name, .is_to_cpu = is_to_cpu, .bytes = copied_bytes(tensor, calls)};
    std::vector<size_t> neighbours = flow_.consumers[edge];
    if (!is_to_cpu) neighbours.assign(flow_.producer[edge] ? 1 : 0, flow_.producer[edge].value_or(0));
    if (neighbours.empty()) return copy;
    const size_t cause = std::ranges::max(neighbours, {}, [&](size_t node) { return roles_.roles[node]; });
    copy.node = graph_.nodes[cause].name;
    copy.op = graph_.nodes[cause].op;
    if (is_on_cpu(cause)) copy.cause = is_cpu_work(cause) ? CopyCause::CpuNode : CopyCause::ShapeWork;
    return copy;
  }

  const PlacedGraph& graph_;
  const Flow& flow_;
  const Roles& roles_;
};

}  // namespace

Cost work_out_cost(const PlacedGraph& graph, const Flow& flow, const Roles& roles,
                   const ProviderOrder& provider_order) {
  const Coster coster(graph, flow, roles);
  Cost cost;
  coster.add_shares(cost, provider_order.active);
  coster.add_operators(cost);
  if (!roles.working.empty()) coster.add_islands(cost);
  return cost;
}

}  // namespace whereran::rules::inline nodes
