#pragma once

#include "model/pipelines/folder.hpp"

namespace whereran::model::inline pipelines {

/// The models that generate tokens together, in the order in which they run: any encoder, any decoder for the first
/// step alone, and the decoder that takes the cache. `path` is one of them, or their folder, as Optimum or
/// onnxruntime-genai lays it out. Each gets what it has a use for of `inputs`. Throws InputError.
ModelFolder read_generator(const std::string& path, const InputRequest& inputs);

}  // namespace whereran::model::inline pipelines
