#include "util/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "util/error.hpp"
#include "util/file.hpp"

namespace whereran {

namespace fs = std::filesystem;

Listing list_files(const std::string& folder) {
  Listing files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, fs::directory_options::skip_permission_denied, error), end;
       !error && at != end; at.increment(error)) {
    struct stat status{};
    if (stat(at->path().c_str(), &status) != 0 && lstat(at->path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode) && !link_target(at->path())) continue;
    files[at->path().lexically_relative(folder)] = {static_cast<uint64_t>(status.st_size),
                                                    (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec};
  }
  return files;
}

Strings written_between(const Listing& before, const Listing& after) {
  Strings names;
  for (const auto& [name, stamp] : after) {
    if (!before.contains(name) || before.at(name) != stamp) names.push_back(name);
  }
  return names;
}

void copy_file(const std::string& from, const std::string& to) {
  make_folders(parent_folder(to));
  std::error_code error;
  fs::copy_file(from, to, error);
  if (error) throw InputError(fmt("cannot copy {} to {}: {}", from, parent_folder(to), error.message()));
}

void replace_folder(const std::string& fresh, const std::string& target) {
  const auto fail = [&] { throw InputError(fmt("cannot write {}: {}", target, system_error_text())); };
  const mode_t mask = umask(0);
  umask(mask);
  for (const auto& [name, stamp] : list_files(fresh)) {
    const Descriptor file(open(fmt("{}/{}", fresh, name).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || fchmod(file.get(), 0666 & ~mask) != 0 || fsync(file.get()) != 0) fail();
  }
  if (!exists(target) && std::rename(fresh.c_str(), target.c_str()) == 0) return;
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) return;
  // NFS cannot exchange two names.
  const std::string earlier = fresh + ".earlier";
  if (errno != EINVAL || std::rename(target.c_str(), earlier.c_str()) != 0) fail();
  if (std::rename(fresh.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  std::ignore = std::rename(earlier.c_str(), target.c_str());
  errno = cause;
  fail();
}

}  // namespace whereran
