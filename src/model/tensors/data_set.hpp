#pragma once

#include "model/tensor.hpp"

/// ONNX's test_data_set: a folder of input_N.pb and output_N.pb.
namespace whereran::model::inline tensors {

/// The folder is made if need be. No earlier file changes until all of the new ones are written. Throws InputError.
/// If `inputs` is null, those that are there stay.
void write_data_set(const std::string& folder, const std::vector<Tensor>* inputs, const std::vector<Tensor>& outputs);

/// The outputs in a data set, a .npz, a .npy or a .pb file. One that has no name of its own gets none. Throws
/// InputError.
std::vector<Tensor> read_golden(const std::string& path);

}  // namespace whereran::model::inline tensors
