#pragma once

#include "rules/nodes/placement.hpp"

namespace whereran::rules::inline nodes {

Cost work_out_cost(const PlacedGraph& graph, const Flow& flow, const Roles& roles, const ProviderOrder& provider_order);

/// "120 nodes on the CPU (Gather) and 495 copies in place of 120"
std::string trial_text(const ChangeTrial& trial);

/// What to do about a session's CPU nodes. A change is advised only if the whole model was better with it.
std::string cure_for(const SessionEvidence& evidence, const SessionReport& session, const Cost& cost);

}  // namespace whereran::rules::inline nodes
