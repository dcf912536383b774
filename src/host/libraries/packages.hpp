#pragma once

#include <string>

#include "evidence/request.hpp"
#include "evidence/setup.hpp"
#include "host/libraries/file_facts.hpp"
#include "os/context.hpp"

namespace whereran::host::inline libraries {

/// By its file's name: one of NVIDIA's or AMD's libraries, other than the driver's.
bool is_gpu_library(const std::string& name);

/// What is installed around the runtime whose library is at `runtime`.
Packages describe_packages(const FileFacts& files, const std::string& runtime);

/// The GPU libraries that the runtime's interpreter holds once it has done what `preload` says. It finds them out by
/// doing that. Throws InputError if there is no interpreter, or it fails.
Strings preloaded_libraries(const RuntimeLocation& runtime, Preload preload, double timeout_seconds,
                            const os::Context& context);

/// The worker loads ORT's shared library, and Python has a module of its own. Returns why that cannot be imported;
/// empty if it can, or if the runtime has no interpreter.
std::string try_import(const RuntimeLocation& runtime, double timeout_seconds, const os::Context& context);

}  // namespace whereran::host::inline libraries
