#pragma once

#include "hook/link.hpp"

/// The life of a session, whether the C API or Python made it.
namespace whereran::hook {

struct Session;

/// `records` describe it, and `model` is its bytes if it was not loaded from a file. Null if it is not followed.
Session* report_session(Records records, std::string_view model);

/// For a provider that could not be added, or a session that could not be made.
void report_failure(Records records, std::string_view model);

/// Frees it.
void report_release(Session* session);

/// `activity` is Run or AsyncRun. Returns what end_run takes.
uint64_t begin_run(Session& session, Activity activity);

/// `error` is null if the run worked, and it then ends with `mark`.
void end_run(Session& session, Activity activity, uint64_t start, const char* error, Mark mark = Mark::End);

/// A message's first record, for the watcher to know the session by.
Records about(const Session& session);
bool has_accelerator(const Session& session);

/// Whether the session takes a key-value cache, as far as has been noted.
bool is_decoder(const Session& session);
void note_decoder(Session& session);

/// For --record: whether the shapes are new, or the number of this run is 2 or a power of 4.
bool is_worth_offering(Session& session, uint64_t shapes_hash);

/// Whether to look at this run's shapes: at first always, then now and then, and never once many have been seen.
bool wants_shapes(Session& session);

/// Whether shapes with this hash are to be reported, because they are new.
bool has_new_shapes(Session& session, uint64_t hash);

void report_shapes(const Session& session, const Records& records);

/// FNV-1a, continued from `hash`.
constexpr uint64_t kEmptyHash = 0xCBF29CE484222325;
inline uint64_t mixed(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x100000001B3; }

}  // namespace whereran::hook
