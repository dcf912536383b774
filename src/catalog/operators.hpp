#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "util/names.hpp"

/// Classes of ONNX and ORT operators, by name.
namespace whereran::inline catalog::op {

/// The CPU has few float16 kernels, so ORT casts around such a node, and names the casts' outputs with this prefix.
inline constexpr std::string_view kCastPrefix = "InsertedPrecisionFreeCast_";

/// MemcpyToHost and MemcpyFromHost, which ORT inserts between devices.
bool is_copy(std::string_view op);
/// Reads a tensor's shape and none of its values.
bool reads_only_shape(std::string_view op);
/// Gives its input's values under another shape.
bool is_view(std::string_view op);
/// Moves, selects or converts values, and computes nothing.
bool moves_data(std::string_view op);
/// Can give far more elements than it is given.
bool can_grow(std::string_view op);
/// The first of the inputs whose values, and not only whose shapes, decide the size of its result.
std::optional<size_t> first_sizing_input(std::string_view op);
/// Is used to work out shapes, indices and masks.
bool is_bookkeeping(std::string_view op);
/// Rounds to a few bits, so that a tiny difference upstream moves a value by a whole step.
bool is_quantized(std::string_view op);
/// Ranks, selects or rounds, so that a tiny difference upstream changes the answer outright.
bool is_discontinuous(std::string_view op);
/// Sums products, as a matrix product, a convolution or attention does. TF32 and int8 are for these.
bool is_product(std::string_view op);
/// Its float results depend on how the arithmetic is done. Moving, selecting and changing a sign do not.
bool rounds(std::string_view op);
/// Its error follows the size of its input, and not that of its result: a sum that cancels, or a phase.
bool magnifies_errors(std::string_view op);
/// Gives whole numbers, even as floats.
bool gives_whole_numbers(std::string_view op);
/// Gives bool.
bool gives_truth(std::string_view op);
bool is_random(std::string_view op);
/// The opset that added this value of a text attribute. 0 if the attribute always had it.
int64_t first_opset_with(std::string_view op, std::string_view attribute, std::string_view value);

}  // namespace whereran::inline catalog::op
