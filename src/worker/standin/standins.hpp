#pragma once

#include <string>

#include "util/names.hpp"

namespace whereran::worker::standin {

/// Loads a stand-in for each of NVIDIA's libraries that the provider at `path` links or loads, with all the functions
/// that it asks for. The loader then takes those, and never looks for real ones. They exist only in this process's
/// memory. Throws InputError if this provider cannot be served so.
void load_for(const std::string& path, int sm);

}  // namespace whereran::worker::standin
