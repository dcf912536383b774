#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline session {

/// The kinds of fused kernel that the final graph has, or has the separate nodes of. Nothing if ORT's final graph is
/// not known, as with a provider that compiles and so fuses by itself.
std::optional<std::vector<Fusion>> find_fusions(const SessionEvidence& evidence);

/// A note for each kind that has patterns left.
std::vector<Finding> fusion_findings(const SessionReport& session);

}  // namespace whereran::rules::inline session
