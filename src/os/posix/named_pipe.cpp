#include "os/named_pipe.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace whereran::os {
namespace {

constexpr int kPipeSize = 1 << 20;

}  // namespace

NamedPipe::NamedPipe(std::string path, std::function<void(const Descriptor&)> read) : path_(std::move(path)) {
  if (mkfifo(path_.c_str(), 0600) != 0) return;
  read_end_ = Descriptor(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  held_open_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  fcntl(read_end_.get(), F_SETFL, 0);
  fcntl(read_end_.get(), F_SETPIPE_SZ, kPipeSize);
  reader_ = std::thread(std::move(read), std::cref(read_end_));
}

void NamedPipe::finish() {
  held_open_.close();
  if (reader_.joinable()) reader_.join();
}

void discard_all(const Descriptor& pipe) {
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  while (splice(pipe.get(), nullptr, nowhere.get(), nullptr, kPipeSize, 0) > 0) {
  }
  for (std::array<char, 4096> rest{}; read(pipe.get(), rest.data(), rest.size()) > 0;) {
  }
}

}  // namespace whereran::os
