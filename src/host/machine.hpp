#pragma once

#include <string>

#include "evidence/evidence.hpp"

namespace whereran::host {

/// The CPU, OS, GPUs and GPU drivers, from /proc, /sys and /etc below `root`. It loads no driver.
Machine describe_machine(const std::string& root = "");

/// Those of an environment's variables that steer providers and drivers.
Options relevant_variables(const Options& environment);

/// The widest vector instructions of this CPU, which code that was built for it may use.
std::string cpu_instructions();

}  // namespace whereran::host
