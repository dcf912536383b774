#pragma once

#include <optional>
#include <vector>

namespace whereran::os {

struct User {
  unsigned id = 0;
  unsigned group = 0;
  std::vector<unsigned> groups;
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

}  // namespace whereran::os
