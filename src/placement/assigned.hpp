#pragma once

#include "model/model_file.hpp"
#include "placement/join.hpp"

/// An application's session tells only which provider was assigned each node. That record is made
/// before later fusions, names no edges, and in some releases leaves nodes out.
namespace whereran::placement {

/// The record alone. It is Detail::Bare unless it says all that there is to say.
PlacedGraph bare_graph(const AssignmentRecord& record);

/// Whether no node is on the CPU, and none can have been left out. `model` is null if it has not been read.
bool needs_no_edges(const AssignmentRecord& record, const model::Graph* model);

/// Whether two records put the same operators on the same providers.
bool places_alike(const std::vector<Assignment>& one, const std::vector<Assignment>& other);

/// Where the graph that gives the edges comes from: the CPU provider, optimised as far as partitioning sees, or else
/// the model's file.
enum class EdgesFrom : uint8_t { CpuSession, File };

/// `graph` has the skeleton's names for its nodes.
Joined join_assigned(model::Graph graph, EdgesFrom source, const model::OnnxModel& model,
                     const AssignmentRecord& record);

}  // namespace whereran::placement
