#pragma once

#include <set>

#include "rewrite/offers.hpp"
#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite {

/// The nodes that take the place of one.
struct Replacement {
  Nodes nodes;
  /// The rule for the node itself. Others may have rewritten what it made.
  const Rule* rule = nullptr;
  /// The first of all those that is not exact.
  const Rule* inexact = nullptr;
  /// The names of nodes that the provider refuses, and that may go away or be harmless: Casts to and from the types
  /// of the node's own tensors.
  Strings leftovers;
  /// The id of the node whose outputs it gives.
  size_t gives = 0;
};

/// What becomes of a node at the plan's opset.
struct NodePlan {
  /// With the same operator. Without it, the rewrite is needed.
  std::optional<Nodes> converted;
  /// Of the converted node. Only asked for a target, and where its version changes.
  std::optional<Taken> taken;
  std::optional<Replacement> rewritten;
};

struct Plan {
  int64_t opset = 0;
  /// By id. A node that is not here stays as it is.
  std::map<size_t, NodePlan> nodes;
  /// What is expected to stay on the CPU, in tenths of a node; and how many nodes are added.
  uint64_t refused = 0;
  uint64_t added = 0;
};

/// A node that ORT adds to the model, with the facts of its inputs.
struct AddedNode {
  Node node;
  Scope scope;
};

struct Wishes {
  /// The ids of the nodes to get off the CPU.
  std::set<size_t> targets;
  std::vector<AddedNode> added;
  /// Those of the targets that have to go even if the provider takes them.
  std::set<size_t> unwanted;
  /// Rules that have failed for a node, by name. version_ban gives the name for the node itself at some opset.
  std::set<std::pair<size_t, std::string>> banned;
  bool allows_inexact = false;
};

std::string version_ban(const Node& node, int64_t opset);

/// Nothing if some node has no form at that opset.
std::optional<Plan> plan_at(int64_t opset, const Analysis& analysis, const Wishes& wishes, Offers& offers);

/// At the model's own opset and at each other one that the runtime knows: the most promising first.
std::vector<Plan> make_plans(const Analysis& analysis, const Wishes& wishes, Offers& offers);

}  // namespace whereran::rewrite
