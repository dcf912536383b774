#pragma once

#include "rules/session/findings.hpp"

namespace whereran::rules::inline bench {

/// Gives a judged session its figures. It keeps a GPU's only if that GPU is proved to have run the model.
void add_bench(const SessionEvidence& evidence, SessionReport& report);

/// How far bench's figures can be trusted, and what they say when read together.
void add_bench_findings(const SessionCase& session, Findings& findings);

/// Once the sessions are judged: gives each pipeline its weakest part's verdict, and labels what stands side by side by
/// what sets it apart.
void add_subjects(const Evidence& evidence, Report& report);

}  // namespace whereran::rules::inline bench
