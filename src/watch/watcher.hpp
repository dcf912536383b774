#pragma once

#include <functional>

#include "os/application.hpp"
#include "rules/report.hpp"
#include "watch/sessions/listed_models.hpp"

namespace whereran::watch {

struct WatchRequest {
  Strings command;
  rules::Policy policy;
  std::vector<ListedFiles> listed;
  double timeout_seconds = 600;
  /// Both may be empty.
  std::string trace_path;
  std::string metrics_address;
  bool samples_gpus = false;
  /// Where to save runs.
  std::optional<std::string> record_folder;
  /// Sessions that ask for CUDA run on the CPU, and are predicted for each of these compute capabilities.
  bool predicts = false;
  std::vector<int> sms;
  /// These may be called on any thread. The first gets a report of one session or of none, with the findings that are
  /// new.
  std::function<void(const rules::Report&)> on_news = [](const rules::Report&) {};
  std::function<void(const std::string&)> on_remark = [](const std::string&) {};
};

struct WatchResult {
  Evidence evidence;
  os::Exit exit;
  /// Why the trace was not written.
  std::string trace_error;
};

/// Runs the application to its end. Every signal is blocked from then on. Throws InputError if it cannot be started.
WatchResult watch_application(const WatchRequest& request, const os::Context& context);

/// Takes what python/whereran says of a live session in the process `pid`. Throws FormatError, or InputError if the
/// inputs do not fit its model.
Evidence inspect_session(std::string_view message, int pid, const std::string& model_copy, const InputRequest& inputs,
                         double timeout_seconds, const os::Context& context);

}  // namespace whereran::watch
