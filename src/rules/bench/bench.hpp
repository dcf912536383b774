#pragma once

#include "rules/session/findings.hpp"

namespace whereran::rules::inline bench {

/// Gives a judged session its figures. It keeps a GPU's only if that GPU is proved to have run the model.
void add_bench(const SessionEvidence& evidence, SessionReport& report);

/// How far bench's figures can be trusted, and what they say when read together.
void add_bench_findings(const SessionCase& session, Findings& findings);

}  // namespace whereran::rules::inline bench
