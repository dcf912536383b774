#pragma once

#include <mutex>
#include <optional>

#include "hook/protocol.hpp"

/// The hook's way to the watcher. If the watcher has gone, every call here returns at once and does nothing.
namespace whereran::hook {

/// Empty if this process is not watched.
const std::string& socket_path();

/// Whether this process was started under `whereran watch`.
bool is_watched();

/// Whether the watcher's socket has this in its name.
bool has_mark(std::string_view mark);

/// Guards all of the hook's tables, and is safe across fork. It is never held during a call to ORT or to the watcher.
std::unique_lock<std::mutex> lock_tables();

/// How many forks lie between this process and the first that used the hook.
uint32_t fork_depth();

/// Sends a message, and waits for the reply. `model` goes too if the watcher asks for it. If the order is to stop, the
/// process ends here.
std::optional<Reply> tell(std::string_view kind, const Records& records, std::string_view model = {});

/// The same for what --strict must judge before the application goes on. There, it tries again after a failure, and
/// ends the process if the watcher lives and cannot be reached.
std::optional<Reply> submit(std::string_view kind, const Records& records, std::string_view model = {});

/// Called before the process is stopped, to flush what it has buffered.
void before_stopping(void (*flush)());

void count_lost_session();

/// Returns the time, or 0 if the span is not recorded.
uint64_t begin_span(Activity activity, uint16_t subject = 0);

/// Takes what begin_span returned.
void end_span(Activity activity, uint16_t subject, uint64_t start, Mark mark = Mark::End);

}  // namespace whereran::hook
