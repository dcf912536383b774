#pragma once

#include <map>
#include <string>
#include <vector>

#include "evidence/request.hpp"
#include "model/graph.hpp"
#include "model/tensor.hpp"

namespace whereran::model::inline inputs {

struct GivenInput {
  Tensor tensor;
  std::string file;
  /// The file's own tensor, if it had to be converted to the input's type.
  std::optional<Tensor> unconverted;
};

/// Reads each PATH or NAME=PATH, and matches its tensors with the model's inputs by name, or else by position.
/// Throws InputError if a file is unreadable, or a tensor's name, type or shape does not fit.
std::map<std::string, GivenInput> read_input_files(const InputRequest& request, const Graph& graph);

/// The tensors in a .npy, .npz or .pb file. Throws InputError, naming `flag`.
std::vector<Tensor> read_tensor_file(const std::string& path, std::string_view flag);

/// The input of this name. Throws InputError, naming `flag`, if the model has none.
const Value& require_input(const Graph& graph, const std::string& name, const std::string& flag);
/// Throws InputError, naming `origin`, unless the model allows these dimensions for the input.
void require_fitting_shape(const Value& input, const Dims& dims, const std::string& origin);

}  // namespace whereran::model::inline inputs
