#pragma once

#include <optional>
#include <string>

#include "evidence/request.hpp"
#include "host/libraries/file_facts.hpp"
#include "os/context.hpp"

namespace whereran::host::inline libraries {

/// The runtime that `given` names: a library, a folder or a Python interpreter. Without one: WHERERAN_RUNTIME, the
/// active Python environment, ./node_modules, and last a bare name for the loader. Throws InputError.
RuntimeLocation find_runtime(const std::optional<std::string>& given, const os::Context& context);

/// The runtime that a running `program` has loaded from `path`. For Python's module that is the shared library beside
/// it, and `library` is empty if there is none.
RuntimeLocation runtime_in_use(const std::string& path, const std::string& program, const std::string& interpreter);

/// An executable's RPATH serves every library in its process that has no RUNPATH. That is how a wheel in a conda
/// environment finds conda's CUDA, so a worker that lacked it would fail where the application works.
Strings inherited_search_path(const FileFacts& files, const std::string& interpreter,
                              const std::string& library_folder);

/// RuntimeLocation::found_by as reports store it: when the user named it, and when only the loader's search is left.
constexpr std::string_view kFoundByOption = "--runtime";
constexpr std::string_view kFoundByLoader = "the loader's path";

}  // namespace whereran::host::inline libraries
