#pragma once

#include "os/context.hpp"
#include "protocol/jobs.hpp"

namespace whereran::client {

/// Gets what a worker is doing, in words.
using StepListener = std::function<void(std::string_view)>;

struct WorkerResult {
  /// With the job's spec, and no plan.
  SessionEvidence session;
  DeviceFacts devices;
};

/// Whether each provider that was tried has loaded.
inline bool has_every_provider(const Observations& seen) {
  return loaded_providers(seen.attempts).size() == seen.attempts.size();
}

/// How to start a worker whose private folder is `scratch`, and what to make of its end.
os::Child worker_child(const protocol::Job& job, const std::string& scratch, const os::Context& context,
                       std::function<void(std::string_view)> on_message);
Ending ending_of(const os::ChildResult& result, Step step, const std::string& scratch, const os::Context& context);

/// Does a job in a worker process, and returns what it found, however it ended. No process and no temporary file is
/// left. Throws InputError if the worker refuses the job.
WorkerResult run_job(const protocol::Job& job, const os::Context& context, const StepListener& on_step = {});

}  // namespace whereran::client
