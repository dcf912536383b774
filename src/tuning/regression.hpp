#pragma once

#include "evidence/evidence.hpp"

namespace whereran::tuning {

/// How the second session's placement, hardware or outputs are worse than the first's. Empty if they are not.
std::string how_worse(const Machine& machine, const SessionEvidence& before, const SessionEvidence& after);

/// Why a session is nothing to build on: it did not run, or lost a provider that was asked for. Empty if it is.
std::string why_unfit(const SessionEvidence& session);

}  // namespace whereran::tuning
