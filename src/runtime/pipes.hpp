#pragma once

#include <functional>
#include <thread>

#include "model/graph.hpp"
#include "util/descriptor.hpp"

/// What ORT saves goes into these, so that no weights reach the disk.
namespace whereran {

/// If the file system has no named pipes, ORT writes a plain file at the path.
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

/// Keeps a saved graph, and drops the weights in it as they pass.
class GraphPipe {
 public:
  explicit GraphPipe(std::string path)
      : pipe_(std::move(path), [this](const Descriptor& source) { read_from(source); }) {}

  [[nodiscard]] const std::string& path() const { return pipe_.path(); }
  std::optional<Graph> finish();

 private:
  void read_from(const Descriptor& source);

  std::string bytes_;
  NamedPipe pipe_;
};

}  // namespace whereran
