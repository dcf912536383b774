#include "rules/nodes/placement.hpp"

namespace whereran::rules::inline nodes {
namespace {

/// XNNPACK and oneDNN count as the provider when they are all there is, and as the CPU beside a GPU.
std::vector<bool> find_cpu_nodes(const PlacedGraph& graph) {
  const bool has_gpu = !std::ranges::all_of(graph.nodes, runs_on_cpu, &PlacedNode::provider);
  std::vector<bool> on_cpu;
  for (const PlacedNode& node : graph.nodes)
    on_cpu.push_back(has_gpu ? runs_on_cpu(node.provider) : node.provider == kCpu);
  return on_cpu;
}

bool touches_cpu_node(const PlacedGraph& graph, const PlacedNode& node, const Flow& flow,
                      const std::vector<bool>& on_cpu) {
  const auto is_there = [&](size_t other) { return on_cpu[other] && !graph.nodes[other].serves_cpu_nodes; };
  const auto is_made_there = [&](size_t edge) {
    const std::optional<size_t> source = flow.producer[edge];
    return source && is_there(*source);
  };
  const auto is_read_there = [&](size_t edge) { return std::ranges::any_of(flow.consumers[edge], is_there); };
  return std::ranges::any_of(node.inputs, is_made_there) || std::ranges::any_of(node.outputs, is_read_there);
}

Reason reason_for_work(const PlacedGraph& graph, const PlacedNode& node, const Flow& flow,
                       const std::vector<bool>& on_cpu) {
  if (node.forced_to_cpu || node.serves_cpu_nodes) return Reason::Downstream;
  if (!node.probe) return Reason::Unknown;
  const Probe& probe = graph.probes[*node.probe];
  if (probe.change) return probe.change->reason;
  if (!probe.taken_as_it_is) return Reason::Unknown;
  if (!*probe.taken_as_it_is) return Reason::NoKernel;
  return touches_cpu_node(graph, node, flow, on_cpu) ? Reason::Downstream : Reason::Unknown;
}

/// For a graph that has nodes on an accelerator.
Placement placement_of(const PlacedGraph& graph, const std::vector<Role>& roles) {
  if (!has(roles, Role::CpuWork)) return graph.detail == Detail::Bare ? Placement::Unknown : Placement::Full;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i] == Role::CpuWork && (graph.detail == Detail::Whole || !op::is_bookkeeping(graph.nodes[i].op)))
      return Placement::Partial;
  }
  return Placement::Unknown;
}

}  // namespace

ProviderOrder::ProviderOrder(const SessionEvidence& session) {
  const Observations& seen = session.seen;
  for (const ProviderChoice& choice : session.request.providers) add_unique(requested, choice.id);
  for (const ProviderAttempt& attempt : seen.attempts) {
    const std::string& id = attempt.choice.id;
    add_unique(requested, id);
    if (attempt.outcome != Load::Loaded || !seen.timing.load_ms) continue;
    if (id != kCpu) accelerators.push_back(id);
    if (has(active, kCpu)) behind_cpu.push_back(id);
    active.push_back(id);
  }
  if (seen.timing.load_ms) add_unique(active, std::string(kCpu));
  if (requested.empty() && session.ending.step > Step::LoadingProvider) requested.emplace_back(kCpu);
  wanted = requested;
  std::erase(wanted, kCpu);
}

bool depends_on_sizes(const SessionEvidence& session) {
  if (!session.graph || ProviderOrder(session).cpu_comes_first()) return false;
  const auto may_be_large = [&](size_t edge) { return session.graph->edges[edge].dims.value_or(Dims(2)).size() > 1; };
  return std::ranges::any_of(session.graph->nodes, [&](const PlacedNode& node) {
    return runs_on_cpu(node.provider) && op::is_bookkeeping(node.op) && std::ranges::any_of(node.outputs, may_be_large);
  });
}

Roles assign_roles(const PlacedGraph& graph, const Flow& flow, const ProviderOrder& provider_order) {
  const std::vector<bool> on_cpu = find_cpu_nodes(graph);
  const std::vector<bool> harmless =
      provider_order.cpu_comes_first() ? std::vector<bool>(graph.nodes.size()) : find_shape_work(graph, flow, on_cpu);
  Roles result;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const PlacedNode& node = graph.nodes[i];
    std::optional<Reason>& reason = result.reasons.emplace_back();
    if (op::is_copy(node.op)) {
      result.roles.push_back(Role::Copy);
    } else if (!on_cpu[i]) {
      result.roles.push_back(Role::Accelerated);
      add_unique(result.working, node.provider);
    } else if (harmless[i]) {
      result.roles.push_back(Role::ShapeWork);
      reason = Reason::Shape;
    } else {
      result.roles.push_back(Role::CpuWork);
      if (provider_order.wanted.empty()) continue;
      reason = provider_order.cpu_comes_first() ? Reason::ProviderInactive : reason_for_work(graph, node, flow, on_cpu);
    }
  }
  if (!graph.conflict.empty() || graph.nodes.empty()) return result;
  result.placement = Placement::None;
  if (!result.working.empty()) result.placement = placement_of(graph, result.roles);
  return result;
}

}  // namespace whereran::rules::inline nodes
