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

/// Adds to the evidence, once every target has been checked on every runtime.
using FollowUp = std::function<void(const std::vector<Subject>& subjects, Evidence& evidence)>;

/// What the commands that load a runtime share: find it, collect, judge and deliver.
Status examine(const std::vector<Target>& targets, const SessionFlags& session, const ReportFlags& flags,
               const FollowUp& follow_up = {});

}  // namespace whereran
