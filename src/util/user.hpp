#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace whereran {

struct User {
  uid_t id = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
};

/// For good, in a child that has one thread. Only root can.
[[nodiscard]] bool become(const User& user);

/// While it lives, this thread opens and makes files with that user's rights alone. Without a user it does nothing.
class FilesAs {
 public:
  /// Throws InputError if this process may not.
  explicit FilesAs(const std::optional<User>& user);
  FilesAs(FilesAs&&) = delete;
  ~FilesAs();

 private:
  std::optional<User> own_;
};

}  // namespace whereran
