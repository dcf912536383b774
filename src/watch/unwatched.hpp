#pragma once

#include <set>

#include "util/text.hpp"

namespace whereran::watch {

/// The names of the programs, among `application` and all that descend from it, that have ONNX Runtime loaded and lack
/// the hook. `watched` are known to have it.
Strings find_unwatched(int application, const std::set<int>& watched);

}  // namespace whereran::watch
