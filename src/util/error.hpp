#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace whereran {

/// A bad call or a bad input: exit status 2. The message names the cause, and the help the next step.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, std::string help = {})
      : std::runtime_error(message), help_(std::move(help)) {}

  [[nodiscard]] const std::string& help() const { return help_; }

 private:
  std::string help_;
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

}  // namespace whereran
