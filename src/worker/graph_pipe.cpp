#include "worker/graph_pipe.hpp"

#include "model/onnx/skeleton.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran {

std::optional<Graph> GraphPipe::finish() {
  pipe_.finish();
  if (is_file(path())) read_from(open_regular_file(path()));
  try {
    return Graph::parse(std::move(bytes_));
  } catch (const FormatError&) {
    return std::nullopt;
  }
}

void GraphPipe::read_from(const Descriptor& source) {
  try {
    bytes_ = read_without_weights(source.get());
  } catch (const FormatError&) {
    discard_all(source);
  }
}

}  // namespace whereran
