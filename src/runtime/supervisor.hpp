#pragma once

#include <functional>

#include "evidence/evidence.hpp"
#include "runtime/worker.hpp"
#include "util/process.hpp"

namespace whereran {

using StepListener = std::function<void(Step)>;

struct WorkerResult {
  SessionEvidence session;
  DeviceFacts devices;
};

/// How to start a worker whose private folder is `scratch`, and what to make of its end.
Child worker_child(const CheckRequest& request, Job job, const std::string& scratch,
                   std::function<void(std::string_view)> on_message);
Ending ending_of(const ChildResult& result, Step step, const std::string& scratch);

/// Does a job in a worker process, and returns what it found, however it ended. No process and no temporary file is
/// left. Throws InputError if the worker refuses the request.
WorkerResult supervise(const CheckRequest& request, Job job, const StepListener& on_step = {});

}  // namespace whereran
