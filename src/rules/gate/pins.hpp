#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline gate {

Pin pin_of(const Machine& machine, const Candidate::Part& part, const SessionEvidence& evidence,
           const SessionReport& session);
bool version_holds(const std::string& pinned, const std::string& now, Hold hold);

/// Each model of a gate or a lock as it is now. `sessions` are the judged ones of `evidence`.
std::vector<Pin> current_pins(const Evidence& evidence, const std::vector<SessionReport>& sessions);

/// What the rules call drift.
std::vector<Fact> drift_between(const Pin& pinned, const Pin& now, const DriftRules& rules);

/// Takes the values that came from given inputs out of the samples and the lock, and keeps whether they agreed.
void forget_private_samples(Evidence& evidence);

/// As Pin::inputs has them.
Strings pinned_inputs(const std::vector<InputUsed>& inputs);

}  // namespace whereran::rules::inline gate
