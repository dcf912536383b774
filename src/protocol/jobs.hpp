#pragma once

#include "evidence/evidence.hpp"

/// What a process that whereran starts is asked to do.
namespace whereran::protocol {

/// The executable becomes a worker when this is its first argument, and its scratch folder the second.
constexpr std::string_view kWorkerArgument = "--internal-worker";
/// In that folder: the Job, and what the worker prints.
constexpr std::string_view kJobFile = "/job.json";
constexpr std::string_view kWorkerOutput = "/output.txt";

/// Runs the model, finds its placement and compares its outputs. If the plan predicts, it only places it.
struct CheckTask {
  CheckPlan plan;
};
/// As a check of a model of one node, up to its placement.
struct DoctorTask {};
/// Runs nothing. It recovers the placement after a run has crashed or hung.
struct PlacementTask {};
/// Loads these libraries by their names, and then the providers.
struct LoadTask {
  Strings libraries;
};
/// Loads no runtime. It opens the device files, and asks these copies of libcuda and cuDNN what they are.
struct DevicesTask {
  Strings libraries;
};
/// Keeps sessions, and does the orders that come on stdin.
struct ServeTask {
  /// Its provider is over stand-ins.
  bool predicts = false;
};
/// The rest are for an application's session. This gives its record edges, and loads no provider.
struct EdgesTask {
  AssignmentRecord record;
};
/// Makes the session again for its final graph, and probes the providers.
struct ReplayTask {
  AssignmentRecord record;
};
/// As a check, with no CPU reference.
struct InspectTask {
  AssignmentRecord record;
  std::optional<int> runs;
};

using Task = std::variant<CheckTask, DoctorTask, PlacementTask, LoadTask, DevicesTask, ServeTask, EdgesTask, ReplayTask,
                          InspectTask>;

struct Job {
  SessionSpec session;
  Task task;
};

/// How far the review of an application's session may go. Aside keeps off the devices, Trials may load providers,
/// Reasons may make the session again and probe them, Compilation may do that with a provider that compiles the model,
/// and Inspection also times runs of it.
enum class Depth : uint8_t { Aside, Trials, Reasons, Compilation, Inspection };
constexpr auto names_of(Depth /*tag*/) { return std::array{"aside", "trials", "reasons", "compilation", "inspection"}; }

struct Review {
  SessionEvidence session;
  Depth depth = Depth::Aside;
  /// Where the model and the runtime's library are now. Empty if they cannot be had.
  std::string model_file;
  std::string runtime_file;
};

}  // namespace whereran::protocol
