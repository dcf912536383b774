#pragma once

#include <dlfcn.h>

#include <array>
#include <optional>
#include <string>

namespace whereran {

/// A GPU driver's library, whose functions return 0 for success. It is never closed, because some hang on the way out.
class DriverLibrary {
 public:
  /// With an empty path, or one that does not load, it has no symbols.
  DriverLibrary(std::string path, int flags)
      : path_(std::move(path)), handle_(path_.empty() ? nullptr : dlopen(path_.c_str(), flags)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] void* symbol(const std::string& name) const {
    return handle_ == nullptr ? nullptr : dlsym(handle_, name.c_str());
  }

  /// Nothing if there is no such function.
  template <typename... Args>
  [[nodiscard]] std::optional<int> call(const std::string& name, Args... arguments) const {
    auto* function = reinterpret_cast<int (*)(Args...)>(symbol(name));
    return function != nullptr ? std::optional(function(arguments...)) : std::nullopt;
  }

  template <typename... Args>
  [[nodiscard]] bool succeeds(const std::string& name, Args... arguments) const {
    return call(name, arguments...) == 0;
  }

  [[nodiscard]] std::string device_name(const std::string& function, int device) const {
    std::array<char, 256> name{};
    return succeeds(function, name.data(), static_cast<int>(name.size() - 1), device) ? name.data() : "a GPU";
  }

 private:
  std::string path_;
  void* handle_;
};

}  // namespace whereran
