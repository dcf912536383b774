#pragma once

#include "model/model_file.hpp"
#include "runtime/join.hpp"

/// An application's session tells only which provider was assigned each node. The record is made before later fusions,
/// names no edges, and leaves out the float16 nodes that no provider takes, which ORT then casts and runs on the CPU.
namespace whereran {

/// The record alone, with Detail::Bare.
PlacedGraph bare_graph(const std::vector<Assignment>& assigned);

/// Whether the record says all that there is to say: no node is on the CPU, and none can have been left out.
bool needs_no_edges(const std::vector<Assignment>& assigned, const Graph& model);

/// Whether two records put the same operators on the same providers.
bool places_alike(const std::vector<Assignment>& one, const std::vector<Assignment>& other);

/// Where the graph that gives the edges comes from: the CPU provider, optimised as far as partitioning sees, or else
/// the model's file.
enum class EdgesFrom : uint8_t { CpuSession, File };

/// `graph` has the skeleton's names for its nodes.
Joined join_assigned(Graph graph, EdgesFrom source, const Skeleton& skeleton, const std::vector<Assignment>& assigned);

}  // namespace whereran
