#pragma once

#include <functional>

namespace whereran::hook {

/// For a process that has used up its descriptors. Calls `work` with a copy of their table in which a few are free, and
/// returns once it has ended. Returns false if that is not possible.
bool with_spare_descriptors(const std::function<void()>& work);

}  // namespace whereran::hook
