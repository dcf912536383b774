#pragma once

#include <string>

#include "util/names.hpp"

namespace whereran::worker {

/// Does the job in that folder and ends the process, without running ORT's or any driver's destructors, some of which
/// hang.
[[noreturn]] void run_worker(const std::string& scratch);

}  // namespace whereran::worker
