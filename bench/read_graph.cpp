// read_graph MODEL: reads a model's graph as `whereran check` does, and nothing else, so that its memory can be
// measured.

#include <iostream>

#include "model/model_file.hpp"

int main(int argc, char** argv) {
  try {
    std::cout << whereran::model::read_onnx_model(argc > 1 ? argv[1] : "", "").graph.nodes.size() << " nodes\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "read_graph: " << error.what() << '\n';
    return 1;
  }
}
