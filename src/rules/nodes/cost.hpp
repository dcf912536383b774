#pragma once

#include "rules/nodes/placement.hpp"

namespace whereran::rules::inline nodes {

Cost work_out_cost(const PlacedGraph& graph, const Flow& flow, const Roles& roles, const ProviderOrder& provider_order);

}  // namespace whereran::rules::inline nodes
