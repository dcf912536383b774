#pragma once

#include <optional>
#include <vector>

#include "evidence/evidence.hpp"
#include "model/graph.hpp"
#include "placement/placement_log.hpp"
#include "placement/profile.hpp"

/// ORT's log has providers, its saved graph has edges, and its profile has shapes and times. This joins them by name.
namespace whereran::placement {

struct Joined {
  model::Graph graph;
  PlacedGraph placed;
  /// For each placed node, the nodes of `graph` that it stands for: itself, a partition's members, or none.
  std::vector<std::vector<size_t>> parts;
};

/// A node of a graph, with that graph's edges.
PlacedNode place(const model::Node& node, const std::string& provider, const PlacementLog& log);

/// `partition` with the edges that cross the border of its members.
PlacedNode make_partition(const model::Graph& graph, PlacedNode partition, const std::vector<size_t>& members);

/// `graph` is the one that ORT saved after placing it. Any disagreement with the log becomes the conflict.
Joined join_final(model::Graph graph, const PlacementLog& log);

/// ORT cannot save a graph with compiled nodes. The nodes then come from the log alone, and their edges from `graph`
/// as it was before partitioning. `compiled` lists the providers whose nodes are partitions.
Joined join_earlier(model::Graph graph, const PlacementLog& log, const std::vector<Assignment>& assignments,
                    const Strings& compiled);

/// Gives `joined`, which has not run, the shapes and the calls of another graph of the same model, which has.
void take_run_of(const Joined& other, Joined& joined);

/// Fills in edges' shapes, and nodes' calls, times and arithmetic: from a profile of `joined.graph` where there is
/// one, else from the shapes that the graph declares.
void add_costs(Joined& joined, const std::vector<InputUsed>& inputs,
               const std::optional<std::vector<ProfiledNode>>& profile);

}  // namespace whereran::placement
