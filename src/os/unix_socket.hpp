#pragma once

#include <cstddef>
#include <string>

#include "os/descriptor.hpp"
#include "os/user.hpp"

namespace whereran::os {

/// A stream socket at a path of any length. A call that fails leaves its cause in errno, and raises no signal.
class UnixSocket {
 public:
  UnixSocket() = default;

  /// Each step then fails with EAGAIN after `seconds` of silence; never, if that is 0.
  static UnixSocket connect(const std::string& path, int seconds);
  /// Any user who knows the path can connect. Its last part does not show in /proc/net/unix.
  static UnixSocket listen(const std::string& path);
  [[nodiscard]] UnixSocket accept(int seconds) const;

  explicit operator bool() const { return static_cast<bool>(socket_); }
  [[nodiscard]] int get() const { return socket_.get(); }

  /// All of the bytes, and with them a descriptor if one is given.
  [[nodiscard]] bool send(const void* bytes, size_t size, int descriptor = -1) const;
  [[nodiscard]] bool receive(void* bytes, size_t size, Descriptor* descriptor = nullptr) const;

  struct Peer {
    int pid = 0;
    User user;
  };
  [[nodiscard]] Peer peer() const;

 private:
  explicit UnixSocket(int number, int seconds = 0);

  Descriptor socket_;
};

}  // namespace whereran::os
