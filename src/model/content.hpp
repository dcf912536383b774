#pragma once

#include "util/text.hpp"

namespace whereran::model {

/// What a model computes, as SHA-256 digests. The first two do not depend on its file's name, its metadata, its nodes'
/// names, or whether its weights are in files of their own.
struct ModelContent {
  /// Of its opsets, inputs, outputs and nodes, and the names and shapes of its weights.
  std::string graph;
  /// Empty if they were not asked for, or a file of them cannot be read.
  std::string weights;
  /// The files of weights, by their paths from its folder.
  Strings weight_files;
  /// Of the keys and values that an application can read from it, such as the names of its classes.
  std::string metadata;
};

enum class Weights : uint8_t { Skip, Read };

/// `descriptor` is a regular file, and `folder` has its files of weights. A file that is not ONNX, as an .ort model is
/// not, counts as weights alone. Throws FormatError if it cannot be read.
ModelContent read_model_content(int descriptor, const std::string& folder, Weights weights);

}  // namespace whereran::model
