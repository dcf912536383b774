#include "os/dynamic_library.hpp"

#include <dlfcn.h>

namespace whereran::os {

DynamicLibrary::DynamicLibrary(std::string path, Loading loading) : path_(std::move(path)) {
  if (path_.empty()) return;
  handle_ = dlopen(path_.c_str(),
                   (loading == Loading::Now ? RTLD_NOW : RTLD_LAZY) | (loading == Loading::IfLoaded ? RTLD_NOLOAD : 0));
  if (const char* cause = handle_ == nullptr && loading != Loading::IfLoaded ? dlerror() : nullptr) error_ = cause;
}

void* DynamicLibrary::global_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

std::string DynamicLibrary::path_holding(const void* address) {
  Dl_info where{};
  return dladdr(address, &where) != 0 ? where.dli_fname : "";
}

void* DynamicLibrary::symbol(const std::string& name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name.c_str());
}

}  // namespace whereran::os
