#include "worker/standin/standins.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include "host/libraries/elf.hpp"
#include "host/libraries/packages.hpp"
#include "os/file.hpp"
#include "util/error.hpp"
#include "worker/standin/functions.hpp"
#include "worker/standin/library_bytes.hpp"

namespace whereran::worker::standin {
namespace {

using Libraries = std::map<std::string, std::vector<Export>>;

constexpr std::string_view kDriver = "libcuda.so.1";
/// What every session loads on demand does not depend on it, and the catalogue knows nothing of a later release.
constexpr int kAnyKnownCuda = 12;

void add(std::vector<Export>& exports, const std::string& name, const std::string& version = "") {
  if (!std::ranges::contains(exports, name, &Export::name)) exports.push_back({name, version, function_for(name)});
}

bool is_of_driver(std::string_view name) {
  return name.size() > 2 && name.starts_with("cu") && std::isupper(name[2]) != 0;
}

int cuda_major_of(const Strings& needed) {
  const auto runtime = std::ranges::find(needed, "libcudart", library_stem);
  const Version version = runtime == needed.end() ? Version{} : parse_version(library_suffix(*runtime));
  return version.empty() ? 0 : static_cast<int>(version[0]);
}

Libraries plan(std::string_view elf, const std::string& file_name, const Strings& needed) {
  Libraries libraries;
  for (const auto& name : needed) {
    if (host::is_gpu_library(name) || is_driver_library(name)) libraries[name];
  }
  // The loader takes a symbol that has no version from any library that is linked.
  const std::string any = libraries.begin()->first;
  for (const auto& [name, version, library] : host::read_imports(elf)) {
    const bool is_nvidias =
        name.starts_with("cu") || name.starts_with("__cu") || name.starts_with("nv") || name.starts_with("nccl");
    if (libraries.contains(library)) add(libraries[library], name, version);
    if (library.empty() && is_nvidias) add(libraries[any], name);
  }
  for (const auto& name : known_functions()) {
    if (is_of_driver(name)) add(libraries[std::string(kDriver)], name);
  }
  // What it looks up by name is among its strings.
  for (const LazyLibrary& lazy : lazy_libraries(file_name, {}, needed, kAnyKnownCuda)) {
    if (lazy.need != Need::ToRun) continue;
    const std::string prefix = lazy.usual_name == kDriver ? "cu" : library_stem(lazy.usual_name).substr(3);
    std::vector<Export>& exports = libraries[lazy.usual_name];
    for (const auto& name : host::read_names(elf, prefix)) add(exports, name);
  }
  return libraries;
}

void load(const std::string& soname, const std::vector<Export>& exports) {
  if (dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
    throw InputError(
        fmt("<<predict>>: this runtime brings the real {} with it, so no stand-in can take its place", soname),
        "use a build whose provider alone links CUDA, such as pip's onnxruntime-gpu");
  }
  // It stays open, because the loader would take a later file with the same number for this one.
  const int file = memfd_create(("stand-in for " + soname).c_str(), MFD_CLOEXEC);
  if (file < 0 || !os::write_all(file, library_bytes(soname, exports)))
    throw std::runtime_error("cannot make a stand-in: " + os::system_error_text());
  if (dlopen(fmt("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr)
    throw std::runtime_error(fmt("cannot load the stand-in for {}: {}", soname, dlerror()));
}

}  // namespace

void load_for(const std::string& path, int sm) {
  const os::MappedFile provider(path);
  try {
    const Strings needed = host::read_elf(provider.bytes()).needed;
    if (cuda_major_of(needed) == 0) {
      throw InputError(fmt("<<predict>>: {} has CUDA's runtime linked in, so no stand-in can take its place", path),
                       "use a build that links libcudart, such as pip's onnxruntime-gpu");
    }
    set_device({sm, cuda_major_of(needed)});
    for (const auto& [soname, exports] : plan(provider.bytes(), os::base_name(path), needed)) load(soname, exports);
  } catch (const FormatError& error) {
    throw InputError(fmt("{} is damaged: {}", path, error.what()), "install this runtime again");
  }
}

std::string load_beside(const LoadedRuntime& runtime, std::optional<int> sm) {
  std::string provider = fmt("{}/{}", os::parent_folder(runtime.path), descriptor_of(kPredictable).library);
  if (!has(runtime.built_in, kPredictable) || !os::is_file(provider)) return "";
  load_for(provider, sm.value_or(Device{}.sm));
  return provider;
}

}  // namespace whereran::worker::standin
