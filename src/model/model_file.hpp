#pragma once

#include <cstdint>
#include <string>

#include "model/graph.hpp"
#include "model/onnx/skeleton.hpp"

namespace whereran::model {

enum class ModelFormat : uint8_t { Onnx, Ort };

/// From a file's first 8 bytes.
bool is_ort_model(std::string_view head);

/// Looks at the file's first bytes. Throws InputError that says what it is instead: an LFS pointer, a web page, ...
ModelFormat identify_model(const std::string& path);

struct OnnxModel {
  /// Its bytes have moved to `graph`.
  Skeleton skeleton;
  Graph graph;
};

/// Reads the graph and no weights. Throws InputError if the file is broken, or its external data is missing or short.
/// See make_skeleton for `root`.
OnnxModel read_onnx_model(const std::string& path, const std::string& root);

}  // namespace whereran::model
