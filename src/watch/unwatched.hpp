#pragma once

#include <sys/types.h>

#include <set>

#include "util/text.hpp"

namespace whereran {

/// The names of the programs, among `application` and all that descend from it, that have ONNX Runtime loaded and lack
/// the hook. `watched` are known to have it.
Strings find_unwatched(pid_t application, const std::set<pid_t>& watched);

}  // namespace whereran
