#include "watch/kept_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

namespace whereran {

KeptFile::KeptFile(std::string path, End end)
    : path_(std::move(path)),
      end_(end),
      file_(is_file(path_) ? open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1) {
  fstat(file_.get(), &status_);
}

KeptFile::~KeptFile() {
  if (end_ == End::IsRemoved) unlink(path_.c_str());
}

int KeptFile::descriptor() const {
  struct stat now{};
  return fstat(file_.get(), &now) == 0 && is_unchanged(now) ? file_.get() : -1;
}

bool KeptFile::is_unchanged(const struct stat& now) const {
  const auto identity = [](const struct stat& status) {
    return std::tuple(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  return identity(now) == identity(status_);
}

bool KeptFile::is_in_place() const {
  struct stat now{};
  return file_ && stat(path_.c_str(), &now) == 0 && is_unchanged(now);
}

std::string KeptFile::path_or_copy(const std::string& folder) const {
  if (is_in_place()) return path_;
  struct stat now{};
  if (fstat(file_.get(), &now) != 0 || !is_unchanged(now)) return "";
  std::string path = folder + "/" + base_name(path_);
  const Descriptor copy(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
  for (off_t offset = 0; offset < now.st_size;) {
    if (sendfile(copy.get(), file_.get(), &offset, static_cast<size_t>(now.st_size - offset)) <= 0) return "";
  }
  return path;
}

}  // namespace whereran
