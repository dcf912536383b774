#pragma once

#include <onnxruntime_c_api.h>

#include <expected>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "evidence/evidence.hpp"
#include "os/clock.hpp"
#include "os/dynamic_library.hpp"

namespace whereran::worker::inline ort {

/// What ORT said when a call failed.
struct OrtError {
  OrtErrorCode code = ORT_FAIL;
  std::string message;
};

template <typename T>
using OrtResult = std::expected<T, OrtError>;

/// A failure that whereran finds, and not ORT.
inline std::unexpected<OrtError> refusal(std::string message) {
  return std::unexpected(OrtError{.message = std::move(message)});
}

template <typename T>
using OrtHandle = std::unique_ptr<T, void (*)(T*)>;

struct LogLine {
  OrtLoggingLevel level;
  std::string message;
};

/// The user's runtime, loaded into this worker for the rest of its life.
class Ort {
 public:
  static constexpr int kOldestApi = 16;

  /// Throws InputError if the library does not load, is not ORT, or is too old.
  explicit Ort(const RuntimeLocation& location);
  Ort(Ort&&) = delete;
  ~Ort() = default;

  /// Members newer than info().api_version must not be touched: the runtime's table may end before them.
  [[nodiscard]] const OrtApi& api() const { return *api_; }
  [[nodiscard]] OrtEnv* env() const { return env_; }
  [[nodiscard]] const LoadedRuntime& info() const { return info_; }
  /// Loading it, with what is preloaded, and making its environment.
  [[nodiscard]] double load_ms() const { return load_ms_; }
  [[nodiscard]] bool at_least(int api_version) const { return info_.api_version >= api_version; }
  /// A function that the library exports outside its table, or null.
  [[nodiscard]] void* symbol(const char* name) const { return library_.symbol(name); }

  [[nodiscard]] OrtResult<void> result_of(OrtStatus* status) const;
  /// For calls that fail only if whereran misuses them. Throws std::runtime_error.
  void must(OrtStatus* status) const;
  [[nodiscard]] OrtAllocator* allocator() const;
  /// Copies a string that allocator() allocated, and frees it.
  [[nodiscard]] std::string take_string(char* text) const;

  /// Keeps the lines that ORT logs, until end_capture.
  void begin_capture(OrtLoggingLevel least = ORT_LOGGING_LEVEL_VERBOSE);
  std::vector<LogLine> end_capture();

 private:
  void on_log(OrtLoggingLevel level, const char* message);

  os::Stopwatch age_;
  double load_ms_ = 0;
  os::DynamicLibrary library_;
  const OrtApi* api_ = nullptr;
  OrtEnv* env_ = nullptr;
  LoadedRuntime info_;
  std::mutex log_mutex_;
  bool capturing_ = false;
  std::vector<LogLine> log_;
};

}  // namespace whereran::worker::inline ort
