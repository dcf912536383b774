#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace whereran::inline util {

enum class ErrorKind : uint8_t { BadInput, NoRuntime, Cancelled, Internal };
constexpr auto names_of(ErrorKind /*tag*/) { return std::array{"bad-input", "no-runtime", "cancelled", "internal"}; }

/// Why an operation gave no report. The message names the cause, and the help the next step. Both name an option as
/// <<shapes>>, which a front end spells in its own way.
struct Error {
  std::string message;
  std::string help;
  ErrorKind kind = ErrorKind::BadInput;

  /// With each option as `spell` gives it. Without that, as its bare name, which is its key in a config.
  [[nodiscard]] Error spelled(std::string (*spell)(std::string_view name) = nullptr) const;
};

/// Carries an Error up to its operation.
class InputError : public std::runtime_error {
 public:
  explicit InputError(Error error) : std::runtime_error(error.spelled().message), error_(std::move(error)) {}
  explicit InputError(const std::string& message, std::string help = {})
      : InputError(Error{message, std::move(help)}) {}

  [[nodiscard]] const Error& error() const { return error_; }
  /// The same, with `subject` before its message. An empty one adds nothing.
  [[nodiscard]] InputError about(const std::string& subject) const {
    return InputError({subject.empty() ? error_.message : subject + ": " + error_.message, error_.help, error_.kind});
  }

 private:
  Error error_;
};

/// Bytes that break their format. A reader throws it, and the caller that knows the file's name makes it an InputError.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The bytes ended before their format said they would.
class TruncatedError : public FormatError {
 public:
  TruncatedError() : FormatError("it ends too early") {}
};

}  // namespace whereran::inline util
