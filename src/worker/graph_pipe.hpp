#pragma once

#include "model/graph.hpp"
#include "os/named_pipe.hpp"

namespace whereran::worker {

/// Keeps a saved graph, and drops the weights in it as they pass.
class GraphPipe {
 public:
  explicit GraphPipe(std::string path)
      : pipe_(std::move(path), [this](const os::Descriptor& source) { read_from(source); }) {}

  [[nodiscard]] const std::string& path() const { return pipe_.path(); }
  std::optional<model::Graph> finish();

 private:
  void read_from(const os::Descriptor& source);

  std::string bytes_;
  os::NamedPipe pipe_;
};

}  // namespace whereran::worker
