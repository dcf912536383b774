#include "worker/graph_pipe.hpp"

#include "model/onnx/skeleton.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::worker {

std::optional<model::Graph> GraphPipe::finish() {
  pipe_.finish();
  if (os::is_file(path())) read_from(os::open_regular_file(path()));
  try {
    return model::Graph::parse(std::move(bytes_));
  } catch (const FormatError&) {
    return std::nullopt;
  }
}

void GraphPipe::read_from(const os::Descriptor& source) {
  try {
    bytes_ = model::read_without_weights(source.get());
  } catch (const FormatError&) {
    os::discard_all(source);
  }
}

}  // namespace whereran::worker
