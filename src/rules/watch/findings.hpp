#pragma once

#include "rules/session/findings.hpp"

namespace whereran::rules::inline watch {

/// About an application as a whole. `report` has its sessions and their findings.
Findings application_findings(const WatchEvidence& watch, const Evidence& evidence, const Report& report);

/// The part of those that is known while it runs.
Findings coverage_findings(const WatchEvidence& watch, const Machine& machine, const Report& report);

}  // namespace whereran::rules::inline watch
