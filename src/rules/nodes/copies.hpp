#pragma once

#include "rules/nodes/placement.hpp"

namespace whereran::rules::inline nodes {

/// Every copy between the CPU and a device inside the graph, the largest first. Where ORT shows no copy nodes, every
/// edge that crosses is one.
std::vector<CopyResult> list_copies(const PlacedGraph& graph, const Flow& flow, const Roles& roles);

/// Why ORT would refuse to capture the graph: "28 copies", "its If". Nothing if it would not.
std::optional<std::string> graph_capture_obstacle(const PlacedGraph& graph, uint64_t copies);

}  // namespace whereran::rules::inline nodes
