#pragma once

#include "rules/session/findings.hpp"

namespace whereran::rules::inline gate {

/// What a build of this kind for this session depends on, apart from the model.
EngineKey engine_key(const Machine& machine, const SessionEvidence& evidence, const SessionReport& session,
                     Artifact kind);

/// Sets the session's `engine`, and adds engine-stale and engine-rebuilt before its other findings.
void judge_engine(const Machine& machine, const SessionEvidence& evidence, SessionReport& session, Findings& findings);

/// Once the sessions are judged.
void add_prebuild(const Prebuild& prebuild, Report& report);

/// "an EPContext model"
std::string artifact_text(Artifact kind);

}  // namespace whereran::rules::inline gate
