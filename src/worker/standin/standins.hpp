#pragma once

#include <string>

#include "evidence/evidence.hpp"

namespace whereran::worker::standin {

/// Loads a stand-in for each of NVIDIA's libraries that the provider at `path` links or loads, with all the functions
/// that it asks for. The loader then takes those, and never looks for real ones. They exist only in this process's
/// memory. Throws InputError if this provider cannot be served so.
void load_for(const std::string& path, int sm);

/// The same for the runtime's own CUDA provider. Returns the path of that; empty if it has none.
std::string load_beside(const LoadedRuntime& runtime, std::optional<int> sm);

}  // namespace whereran::worker::standin
