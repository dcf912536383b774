#pragma once

#include "rules/placement.hpp"

namespace whereran {

Cost work_out_cost(const PlacedGraph& graph, const Flow& flow, const Roles& roles, const Lineup& lineup);

}  // namespace whereran
