#pragma once

#include <string_view>
#include <vector>

#include "model/tensor.hpp"

/// The files that tensors come in. Each reader throws FormatError.
namespace whereran::model::inline tensors {

/// NumPy's .npy, versions 1 to 3, in either byte order and either memory order.
Tensor read_npy(std::string_view bytes);
/// NumPy's .npz, stored or compressed, with or without ZIP64. The tensors take their members' names.
std::vector<Tensor> read_npz(std::string_view bytes);
/// An ONNX TensorProto, as in a test_data_set folder.
Tensor read_tensor_proto(std::string_view bytes);
std::string write_tensor_proto(const Tensor& tensor);
/// The same, or a SequenceProto or a MapProto. An OptionalProto reads as a sequence of one value or of none.
Tensor read_value_proto(std::string_view bytes);
std::string write_value_proto(const Tensor& value);

}  // namespace whereran::model::inline tensors
