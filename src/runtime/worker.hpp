#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whereran {

/// The executable becomes a worker when this is its first argument, the scratch folder its second, and the job its
/// third.
constexpr std::string_view kWorkerArgument = "--internal-worker";
/// In the scratch folder.
constexpr std::string_view kRequestFile = "/request.json";

/// Placement runs nothing. It recovers the placement after a run has crashed or hung.
enum class Job : uint8_t { Check, Placement };

/// Does the job and ends the process, without running ORT's or any driver's destructors, some of which hang.
[[noreturn]] void run_worker(const std::string& scratch, Job job);

}  // namespace whereran
