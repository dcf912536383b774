#pragma once

#include <functional>
#include <string>
#include <thread>

#include "os/descriptor.hpp"

namespace whereran::os {

/// A path that a library can write a file to, whose bytes go to a reader and never reach the disk. Where the system has
/// no such pipe, the reader is not called, and the library writes a plain file at the path.
class NamedPipe {
 public:
  /// `read` runs on a thread of its own, and must take all that comes.
  NamedPipe(std::string path, std::function<void(const Descriptor&)> read);
  NamedPipe(NamedPipe&&) = delete;
  ~NamedPipe() { finish(); }

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Returns once the reader has.
  void finish();

 private:
  std::string path_;
  Descriptor read_end_;
  /// While this is open, the reader waits for ORT and sees no end of file.
  Descriptor held_open_;
  std::thread reader_;
};

void discard_all(const Descriptor& pipe);

}  // namespace whereran::os
