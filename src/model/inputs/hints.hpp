#pragma once

#include "evidence/request.hpp"

namespace whereran::model::inline inputs {

/// What config.json and its kin say about a model's inputs. They lie beside the model, or above its `onnx` folder.
/// A file that cannot be read says nothing, because it may be another program's.
InputHints read_input_hints(const std::string& model);

}  // namespace whereran::model::inline inputs
