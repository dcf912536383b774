#pragma once

#include "rules/nodes/flow.hpp"
#include "rules/report.hpp"

namespace whereran::rules::inline nodes {

/// The providers of a session, in order.
struct ProviderOrder {
  explicit ProviderOrder(const SessionEvidence& session);

  Strings requested;
  /// Empty unless a session was made. It always has the CPU.
  Strings active;
  /// The same two without the CPU.
  Strings wanted;
  Strings accelerators;
  /// The accelerators that are listed after the CPU, and so get only what it cannot run.
  Strings behind_cpu;

  /// No accelerator has the first choice of nodes.
  [[nodiscard]] bool cpu_comes_first() const { return behind_cpu.size() == accelerators.size(); }
};

/// A CPU node prepares more than a shape, as for a mask. Whether that is harmless depends on the inputs' sizes.
bool depends_on_sizes(const SessionEvidence& session);

/// For each node, whether it is harmless on the CPU: a small step that works out shapes, or prepares indices and masks
/// from the model's inputs, and never touches what the device has computed. `on_cpu` has an entry for each node.
std::vector<bool> find_shape_work(const PlacedGraph& graph, const Flow& flow, const std::vector<bool>& on_cpu);

enum class Role : uint8_t { Accelerated, Copy, ShapeWork, CpuWork };

/// What each node of a graph is, and why.
struct Roles {
  std::vector<Role> roles;
  std::vector<std::optional<Reason>> reasons;
  /// The providers that have Accelerated nodes.
  Strings working;
  Placement placement = Placement::Unknown;
};

Roles assign_roles(const PlacedGraph& graph, const Flow& flow, const ProviderOrder& provider_order);

}  // namespace whereran::rules::inline nodes
