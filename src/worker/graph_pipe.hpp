#pragma once

#include <functional>
#include <thread>

#include "model/graph.hpp"
#include "os/descriptor.hpp"
#include "os/named_pipe.hpp"

namespace whereran {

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
