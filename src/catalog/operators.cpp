#include "catalog/operators.hpp"

#include "util/text.hpp"

namespace whereran::inline catalog::op {

bool is_copy(std::string_view op) { return op == "MemcpyToHost" || op == "MemcpyFromHost"; }

bool reads_only_shape(std::string_view op) { return op == "Shape" || op == "Size"; }

bool is_view(std::string_view op) { return is_one_of(op, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}); }

bool moves_data(std::string_view op) {
  return is_view(op) || is_copy(op) || reads_only_shape(op) ||
         is_one_of(op,
                   {"Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "Expand", "Gather", "GatherElements",
                    "GatherND", "Pad", "ScatterElements", "ScatterND", "Slice", "Split", "Tile", "Transpose", "Trilu"});
}

bool can_grow(std::string_view op) {
  return is_one_of(op, {"ConstantOfShape", "Expand", "NonZero", "Pad", "Range", "Tile"});
}

std::optional<size_t> first_sizing_input(std::string_view op) {
  if (op.ends_with("Window") || op.starts_with("Sequence") || op.starts_with("String") ||
      is_one_of(op, {"ConstantOfShape", "ImageDecoder", "MelWeightMatrix", "NonMaxSuppression", "NonZero", "Range",
                     "Tokenizer", "Unique"}))
    return 0;
  if (is_one_of(op, {"AffineGrid", "CenterCropPad", "Col2Im", "Compress", "DFT", "Expand", "MaxUnpool", "OneHot", "Pad",
                     "Reshape", "Resize", "Slice", "Split", "SplitToSequence", "STFT", "Tile", "TopK", "Upsample"}))
    return 1;
  return std::nullopt;
}

bool is_bookkeeping(std::string_view op) {
  return (moves_data(op) && !is_copy(op)) || can_grow(op) ||
         is_one_of(op, {"Abs", "Add", "Ceil", "Clip", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Pow",
                        "Reciprocal", "Round", "Sign", "Sqrt", "Sub"}) ||
         is_one_of(op,
                   {"And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Where", "Xor"}) ||
         is_one_of(op, {"CumSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"});
}

bool is_quantized(std::string_view op) {
  return (contains_any(op, {"Quantize", "QLinear", "Integer", "QOrdered"}) || is_one_of(op, {"QGemm", "QAttention"}));
}

bool is_discontinuous(std::string_view op) {
  return is_one_of(op, {"ArgMax", "ArgMin", "BeamSearch", "Compress", "GreedySearch", "Hardmax", "NonMaxSuppression",
                        "NonZero", "TopK", "Unique", "Mod"}) ||
         op.starts_with("DynamicQuantize") || op.starts_with("TreeEnsemble") || op == "QAttention";
}

bool is_product(std::string_view op) {
  return contains_any(op, {"MatMul", "Conv", "Gemm", "Attention", "LSTM", "MoE"}) ||
         is_one_of(op, {"Einsum", "GRU", "RNN"});
}

bool rounds(std::string_view op) {
  return !moves_data(op) && !gives_whole_numbers(op) &&
         !is_one_of(op, {"Abs",          "Clip",          "Compress", "DepthToSpace",
                         "Dropout",      "GlobalMaxPool", "Max",      "MaxPool",
                         "MaxUnpool",    "Min",           "Neg",      "Range",
                         "ReduceMax",    "ReduceMin",     "Relu",     "ReverseSequence",
                         "SpaceToDepth", "TopK",          "Unique",   "Where"});
}

bool magnifies_errors(std::string_view op) {
  return is_product(op) || contains_any(op, {"Norm", "Reduce", "AveragePool"}) ||
         is_one_of(op, {"Cos", "CumSum", "Det", "DFT", "Mod", "Sin", "STFT", "Tan"});
}

bool gives_whole_numbers(std::string_view op) {
  return is_one_of(op, {"Bernoulli", "Ceil", "EyeLike", "Floor", "Hardmax", "OneHot", "Round", "Sign"});
}

bool gives_truth(std::string_view op) {
  return is_one_of(
      op, {"And", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual", "Not", "Or", "Xor"});
}

int64_t first_opset_with(std::string_view op, std::string_view attribute, std::string_view value) {
  if (op == "Pad" && attribute == "mode" && value == "wrap") return 19;
  if (op == "Resize" && value == "half_pixel_symmetric") return 19;
  if (op.starts_with("Scatter") && attribute == "reduction" && is_one_of(value, {"max", "min"})) return 18;
  return 0;
}

bool is_random(std::string_view op) {
  return op.starts_with("Random") || is_one_of(op, {"Bernoulli", "Multinomial", "Sampling"});
}

}  // namespace whereran::inline catalog::op
