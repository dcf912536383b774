#pragma once

#include "evidence/placed_graph.hpp"

namespace whereran::rules::inline nodes {

/// Which node makes each edge of a graph, and which read it.
struct Flow {
  explicit Flow(const PlacedGraph& graph);

  std::vector<std::optional<size_t>> producer;
  std::vector<std::vector<size_t>> consumers;
  /// Each node comes after those that feed it. Nodes in a cycle, which no valid graph has, are left out.
  std::vector<size_t> order;
};

/// It is neither a copy nor an If, Loop or Scan, and is not known to have been left out of the run.
bool did_work(const PlacedNode& node);

/// Nothing if its shape is unknown.
std::optional<uint64_t> elements_of(const Edge& edge);

}  // namespace whereran::rules::inline nodes
