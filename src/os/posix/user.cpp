#include "os/user.hpp"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "util/error.hpp"

namespace whereran::os {
namespace {

User own_user() {
  User own{geteuid(), getegid(), std::vector<gid_t>(static_cast<size_t>(std::max(getgroups(0, nullptr), 0)))};
  std::ignore = getgroups(static_cast<int>(own.groups.size()), own.groups.data());
  return own;
}

bool use_files_as(const User& user) {
  // The C library's setgroups would change every thread.
  const bool has_groups = syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0;
  setfsgid(user.group);
  setfsuid(user.id);
  // Each returns the id that was in force, and no error.
  return has_groups && static_cast<gid_t>(setfsgid(user.group)) == user.group &&
         static_cast<uid_t>(setfsuid(user.id)) == user.id;
}

}  // namespace

bool become(const User& user) {
  return setgroups(user.groups.size(), user.groups.data()) == 0 && setgid(user.group) == 0 && setuid(user.id) == 0;
}

FilesAs::FilesAs(const std::optional<User>& user) {
  if (!user) return;
  own_ = own_user();
  if (use_files_as(*user)) return;
  use_files_as(*own_);
  throw InputError("its process belongs to another user, whose files whereran may not open: run whereran as that user");
}

FilesAs::~FilesAs() {
  if (own_) use_files_as(*own_);
}

}  // namespace whereran::os
