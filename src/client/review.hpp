#pragma once

#include "os/context.hpp"
#include "protocol/jobs.hpp"

/// Works out, outside an application, what its session could not tell: edges, reasons and root causes.
namespace whereran::client {

/// The executable reviews a session when this is its first argument, and the file with the Review its second.
constexpr std::string_view kReviewArgument = "--internal-review";

/// The process that made the session.
struct Surroundings {
  /// Each is NAME=VALUE.
  Strings environment;
  std::string folder;
  /// If it is not whereran's own. Another user's process must not choose what whereran opens and loads with its own
  /// rights.
  std::optional<os::User> user;
};

/// Returns the session with what was found, or with a gap that says why nothing was. It runs in a process that has the
/// application's environment, and that keeps its files in `scratch`.
SessionEvidence review_session(const protocol::Review& review, const Surroundings& surroundings,
                               const std::string& scratch, const os::Context& context);

/// The process that review_session starts.
[[noreturn]] void run_review(const std::string& file);

/// Without the options that write to the application's files, or hold addresses in its memory.
ProviderChoice usable(ProviderChoice choice);

/// Gives an application's session what a prediction found for it, and leaves what the application did.
void take_prediction(const SessionEvidence& predicted, SessionEvidence& session);

/// Whether a review that may use the devices could tell more than has been found.
bool may_need_devices(const SessionEvidence& session);

}  // namespace whereran::client
