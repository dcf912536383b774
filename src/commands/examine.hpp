#pragma once

#include "commands/commands.hpp"
#include "runtime/contender.hpp"

namespace whereran {

/// A model, or the models of a folder, before a runtime is chosen.
struct Target {
  struct Part {
    CheckRequest request;
    /// Its session is not set yet.
    Entrant entrant;
  };
  std::vector<Part> parts;
  std::optional<Pipeline> pipeline;
};

/// `request.model` is a file or a folder. `shapes` has one set of inputs or more, in place of the request's own. Throws
/// InputError.
Target read_target(CheckRequest request, const std::vector<InputRequest>& shapes,
                   std::optional<int> steps = std::nullopt);

/// A golden folder's own inputs serve, unless the request has others.
void use_golden_inputs(const std::string& golden, CheckRequest& request);

/// Each once, with what --preload brings. Throws InputError.
std::vector<RuntimeLocation> find_runtimes(const SessionFlags& session, double timeout_seconds);

struct Collected {
  Evidence evidence;
  /// Empty after an interrupt.
  std::vector<Subject> subjects;
};

/// Finds the runtimes, and checks every target on each. Interrupts are deferred from then on.
Collected collect(const std::vector<Target>& targets, const SessionFlags& session, const ReportFlags& flags);

/// Judges and delivers.
Status conclude(Command command, Evidence evidence, const ReportFlags& flags, Policy policy = {});

}  // namespace whereran
