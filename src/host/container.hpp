#pragma once

#include <string>

#include "evidence/setup.hpp"

namespace whereran::host {

/// The container that this process is in, and its cgroup, from the files below `root` and from its variables.
Container describe_container(const std::string& root = "");

/// The folder of the cgroup whose CPU quota binds this process, if one does.
std::optional<std::string> tightest_cgroup(const std::string& root);

}  // namespace whereran::host
