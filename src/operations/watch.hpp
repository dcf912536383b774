#pragma once

#include "operations/operation.hpp"
#include "watch/watcher.hpp"

namespace whereran::operations {

struct WatchOptions {
  /// Its policy and its listed models are added to.
  watch::WatchRequest request;
  config::Allowances allowances;
  /// Models, or folders of them, that must be accelerated.
  Strings require;
};

struct WatchedRun {
  rules::Report report;
  /// The application's.
  os::Exit exit;
  /// Why the trace was not written.
  std::string trace_error;
};

/// What did this unmodified application really do? The application takes this process's place: it gets the streams, and
/// every signal is blocked here and passed on. So call it from a process that has one thread, and then end.
Result<WatchedRun> watch_command(WatchOptions options, const os::Context& context);

struct InspectOptions {
  /// Where python/whereran has described a live session of the process `pid`.
  std::string folder;
  int pid = 0;
  config::Allowances allowances;
  double timeout_seconds = 600;
  InputRequest inputs;
};

Result<rules::Report> inspect(const InspectOptions& options, const os::Context& context);

}  // namespace whereran::operations
