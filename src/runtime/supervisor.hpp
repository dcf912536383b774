#pragma once

#include <functional>

#include "evidence/evidence.hpp"
#include "runtime/worker.hpp"

namespace whereran {

using StepListener = std::function<void(Step)>;

struct WorkerResult {
  SessionEvidence session;
  DeviceFacts devices;
};

/// Does a job in a worker process, and returns what it found, however it ended. No process and no temporary file is
/// left. Throws InputError if the worker refuses the request.
WorkerResult supervise(const CheckRequest& request, Job job, const StepListener& on_step = {});

}  // namespace whereran
