#pragma once

#include <optional>

#include "runtime/join.hpp"
#include "runtime/workshop.hpp"

namespace whereran {

struct Survey {
  Joined joined;
  PlacementLog log;
  /// Empty if the runtime does not record them.
  std::vector<Assignment> assignments;
};

/// What the application's own session said about its placement, if it was verbose.
struct FirstLook {
  std::vector<LogLine> log;
  std::vector<Assignment> assignments;
};

PlacementLog read_placement_log(const std::vector<LogLine>& lines);

/// Finds every node's provider, and then its cost from up to `profiled_runs` runs. The graph is sent after each of the
/// two. Nothing, with a gap noted, if ORT does not tell.
std::optional<Survey> survey_placement(Workshop& shop, const FirstLook& first, int profiled_runs);

/// The final graph from one session, with only the shapes that the model declares. Nothing, and no gap, if that fails.
std::optional<Survey> survey_without_a_run(Workshop& shop);

/// Gives such a graph the shapes and the branches of a run on the CPU alone, if its CPU nodes need them.
void take_shapes_from_cpu_run(Workshop& shop, Survey& survey);

/// As survey_placement, for an application's session, from the request's record of it. No accelerator is touched.
Survey survey_assigned(Workshop& shop);

/// Sends the graph with the model's own names for its nodes.
void publish(const Workshop& shop, PlacedGraph graph);

}  // namespace whereran
