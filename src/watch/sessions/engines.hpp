#pragma once

#include "watch/sessions/session_table.hpp"

/// The prebuilt folders and the providers' caches that an application's sessions use.
namespace whereran::watch::inline sessions {

/// Nothing if it uses none. It reads whole files.
std::optional<EngineEvidence> find_engine(const ObservedSession& observed, const SessionTable::Files& files);

/// Notes the files that were written since the watch began, and whether any was after the sessions' first runs. Both
/// times are those of nanoseconds_now. Returns whether that changed anything.
bool note_writes(EngineEvidence& engine, int64_t start, std::optional<int64_t> serving_since);

}  // namespace whereran::watch::inline sessions
