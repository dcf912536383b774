#pragma once

#include <string>

#include "evidence/setup.hpp"

namespace whereran {

/// The container that this process is in, and its cgroup, from the files below `root` and from its variables.
Container describe_container(const std::string& root = "");

}  // namespace whereran
