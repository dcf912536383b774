#include "rewrite/rules/rule.hpp"

// Integers of 8 bits, and the sums of their products, are computed in float32. Constant weights stay as they are in the
// file, and ORT converts them as it loads the model.
namespace whereran::rewrite::inline catalogue {
namespace {

constexpr std::string_view kUnrounded = "no longer rounds the activations to 8 bits";

bool is_one_number(const Value& value) { return value.fact().dims && element_count(*value.fact().dims) == 1U; }

/// A scale or a zero point, shaped to go with `other`.
Value per_channel(const Value& given, const Value& other, int64_t axis) {
  const Value value = given.cast(Element::Float32);
  if (is_one_number(given)) return given.rank() == 0 ? value : value.reshape(Dims{});
  return given.rank() == 1 ? value.along(other, axis) : value;
}

Value centred(const Value& integers, const Value& zero, int64_t axis) {
  require(element_bits(integers.type()) >= 8 && !is_floating(integers.type()));
  const Value x = integers.cast(Element::Float32);
  return zero ? x - per_channel(zero, integers, axis) : x;
}

Value dequantized(const Value& integers, const Value& scale, const Value& zero, int64_t axis = 1) {
  return centred(integers, zero, axis) * per_channel(scale, integers, axis);
}

/// `steps` is in units of the scale.
Value saturated(const Value& steps, const Value& zero, Element type) {
  require(!is_floating(type) && element_bits(type) >= 8 && element_bits(type) <= 16);
  const Range range = *whole_numbers_of(type);
  const Value rounded = zero ? steps.then("Round") + zero : steps.then("Round");
  return rounded.then("Clip", {steps.like(range.least), steps.like(range.most)}).whole(range).cast(type);
}

Value requantized(Site& s, const Value& real, size_t scale_slot) {
  const Value zero = s.in(scale_slot + 1);
  const Element type = zero ? zero.type() : s.result().type;
  return saturated(real / per_channel(s.in(scale_slot), real, 1), zero ? per_channel(zero, real, 1) : zero, type);
}

Value sums_of(const Value& products) { return products.whole(*whole_numbers_of(Element::Int32)); }

/// ORT would otherwise fold the scale that follows into the weights, and so round a tie the other way.
Value rounded_sums(const Value& sums) { return (sums + 0.5).then("Floor"); }

Values quantize(Site& s) {
  require(s.integer("block_size") == 0 && s.in().type() == Element::Float32 && s.in(1).type() == Element::Float32);
  const auto shaped = [&](size_t slot) {
    return s.in(slot) ? per_channel(s.in(slot), s.in(), s.integer("axis")) : Value();
  };
  return {saturated(s.in() / shaped(1), shaped(2), s.result().type)};
}

Values quantize_dynamically(Site& s) {
  const Value x = s.in();
  const auto extreme = [&](const char* reduce, const char* op) {
    return x.then(reduce, {}, {{"keepdims", 0}}).then(op, {x.like(0)});
  };
  const Value least = extreme("ReduceMin", "Min");
  const Value span = extreme("ReduceMax", "Max") - least;
  const Value scale = where(span > 0, span / 255, 1);
  const Value zero = (0.0 - (least / scale)).then("Clip", {x.like(0), x.like(255)}).then("Round").whole({0, 255});
  return {saturated(x / scale, zero, Element::Uint8), scale, zero};
}

Values integer_product(Site& s) {
  const bool is_conv = s.node().op == "ConvInteger";
  const Value x = centred(s.in(0), s.in(2), is_conv ? 1 : -2);
  return {
      sums_of(x.then(is_conv ? "Conv" : "MatMul", {centred(s.in(1), s.in(3), is_conv ? 0 : -1)}, s.node().attributes))};
}

Values linear_product(Site& s) {
  const bool is_conv = s.node().op == "QLinearConv";
  const Value x = centred(s.in(0), s.in(2), -2);
  const Value bias = s.in(8) ? s.in(8).cast(Element::Float32) : Value();
  const Value sums =
      x.then(is_conv ? "Conv" : "MatMul", {centred(s.in(3), s.in(5), is_conv ? 0 : -1), bias}, s.node().attributes);
  const Value own = per_channel(s.in(1), s.in(0), -2) * per_channel(s.in(4), s.in(3), is_conv ? 1 : -1);
  return {saturated(rounded_sums(sums) * (own / per_channel(s.in(6), sums, -2)), per_channel(s.in(7), sums, -2),
                    s.in(7).type())};
}

/// The other input of a node that has two.
Value beside(Site& s, const Node& node, const std::string& known) {
  require(node.inputs.size() == 2 && has(node.inputs, known));
  return {s, node.inputs[node.inputs[0] == known ? 1 : 0]};
}

/// ORT's quantizer writes a bias as Reshape(Cast(Floor(bias / scale))).
Value unquantized_bias(Site& s, const Value& steps, const Value& scale) {
  const auto input = [&](const Node& node, size_t slot) { return Value(s, node.inputs.at(slot)); };
  const Node& reshape = s.maker(steps, "Reshape");
  const Node& division = s.maker(input(s.maker(input(s.maker(input(reshape, 0), "Cast"), 0), "Floor"), 0), "Div");
  require(division.inputs.at(1) == scale.name());
  return input(division, 0).then("Reshape", {input(reshape, 1)});
}

/// DynamicQuantizeLinear, the product, perhaps a bias, a Cast, and a Mul by the two scales.
Values product_without_quantizer(Site& s) {
  const Node& quantizer = s.maker(s.in(), "DynamicQuantizeLinear");
  require(quantizer.outputs.size() == 3 && s.in(0).name() == quantizer.outputs[0] &&
          s.in(2).name() == quantizer.outputs[2]);
  const auto next = [&](const Node& node) -> const Node& {
    require(s.only_reader(node.outputs.at(0)) != nullptr);
    return *s.only_reader(node.outputs[0]);
  };
  const Node* addition = next(s.node()).is("Add") ? &next(s.node()) : nullptr;
  const Node& cast = next(addition != nullptr ? *addition : s.node());
  require(cast.is("Cast") && cast.integer("to", 0) == static_cast<int>(Element::Float32) && next(cast).is("Mul"));
  const Value scales = beside(s, next(cast), cast.outputs[0]);
  const Value scale = beside(s, s.maker(scales, "Mul"), quantizer.outputs[1]);
  const bool is_conv = s.node().op == "ConvInteger";
  require(is_one_number(scale) || (!is_conv && scale.rank() == 1));
  const Value weights = dequantized(s.in(1), scale, s.in(3), is_conv ? 0 : -1);
  const Value product =
      Value(s, quantizer.inputs.at(0)).then(is_conv ? "Conv" : "MatMul", {weights}, s.node().attributes);
  const Value bias =
      addition != nullptr ? unquantized_bias(s, beside(s, *addition, s.node().outputs[0]), scales) : Value();
  s.replace_instead(next(cast));
  return {bias ? product + bias : product};
}

Values fused_product(Site& s) {
  const bool is_dynamic = s.node().op == "DynamicQuantizeMatMul";
  const Value x = is_dynamic ? s.in() : dequantized(s.in(0), s.in(2), s.in(4), -2);
  const Value product =
      x.then("MatMul", {dequantized(s.in(1), s.in(is_dynamic ? 2 : 3), s.in(is_dynamic ? 3 : 5), -1)});
  const Value bias = s.in(is_dynamic ? 4 : 6);
  return {bias ? product + bias.cast(Element::Float32) : product};
}

Values gemm_in_floats(Site& s) {
  const Value x = centred(s.in(0), s.in(2), 1);
  const Value weights = centred(s.in(3), s.in(5), s.integer("transB") != 0 ? 0 : 1);
  const Value bias = s.in(6) ? s.in(6).cast(Element::Float32) : Value();
  const Value sums =
      x.then("Gemm", {weights, bias}, {{"transA", s.integer("transA")}, {"transB", s.integer("transB")}});
  const Value real = (s.in(7) ? rounded_sums(sums) : sums) * (s.in(1) * s.in(4) * s.real("alpha", 1));
  return {s.in(7) ? requantized(s, real, 7) : real};
}

/// Its weights are [directions, inputs, gates], where LSTM has the last two the other way round.
Values lstm_in_floats(Site& s) {
  const auto weights = [&](size_t slot, size_t scale) {
    const auto shaped = [&](size_t at) { return s.in(at).cast(Element::Float32).reshape(Dims{0, 1, -1}); };
    return ((s.in(slot).cast(Element::Float32) - shaped(scale + 1)) * shaped(scale)).transpose({0, 2, 1});
  };
  const Values inputs{s.in(0), weights(1, 8), weights(2, 10), s.in(3), s.in(4), s.in(5), s.in(6), s.in(7)};
  return s.add("LSTM", inputs, s.node().attributes, s.node().outputs.size());
}

/// Each input is followed by its scale and its zero point, and the result's come last.
Values linear_operator(Site& s) {
  const std::string op = s.node().op.substr(std::string_view("QLinear").size());
  Node plain = s.node();
  require(s.integer("channels_last") == 0);
  // Before opset 13, a softmax covered every axis from its own on.
  require(s.integer("opset", 13) >= 13 || s.integer("axis", -1) == -1 || s.integer("axis") == s.in().rank() - 1);
  for (const char* own : {"channels_last", "opset"}) plain.unset(own);
  const size_t count = is_one_of(op, {"Add", "Mul"}) ? 2 : 1;
  Values inputs;
  for (size_t slot = 0; slot < 3 * count; slot += 3)
    inputs.push_back(dequantized(s.in(slot), s.in(slot + 1), s.in(slot + 2)));
  return {requantized(s, s.add(op, inputs, plain.attributes)[0], 3 * count)};
}

Values linear_concat(Site& s) {
  Values parts;
  for (size_t slot = 2; slot < s.node().inputs.size(); slot += 3)
    parts.push_back(dequantized(s.in(slot), s.in(slot + 1), s.in(slot + 2)));
  return {requantized(s, concat(parts, s.integer("axis")), 0)};
}

}  // namespace

Rules quantized_rules() {
  return {
      {"product-without-quantizer", "ConvInteger MatMulInteger", product_without_quantizer, Fidelity::InexactAndCheaper,
       kUnrounded},
      {"quantize-by-rounding", "QuantizeLinear", quantize},
      {"dequantize-by-scaling", "DequantizeLinear",
       [](Site& s) -> Values {
         require(s.integer("block_size") == 0);
         return {dequantized(s.in(), s.in(1), s.in(2), s.integer("axis"))};
       }},
      {"dynamic-quantize-by-rounding", "DynamicQuantizeLinear", quantize_dynamically},
      {"integer-product-by-floats", "ConvInteger MatMulInteger", integer_product},
      {"qlinear-product-by-floats", "QLinearConv QLinearMatMul", linear_product},
      {"qlinear-by-floats",
       "com.microsoft:QLinearAdd com.microsoft:QLinearAveragePool com.microsoft:QLinearGlobalAveragePool "
       "com.microsoft:QLinearLeakyRelu com.microsoft:QLinearMul com.microsoft:QLinearSigmoid "
       "com.microsoft:QLinearSoftmax",
       linear_operator},
      {"qlinear-concat-by-floats", "com.microsoft:QLinearConcat", linear_concat},
      {"qgemm-by-floats", "com.microsoft:QGemm", gemm_in_floats},
      {"scaled-product-by-floats", "com.microsoft:MatMulIntegerToFloat", fused_product},
      {"matmul-without-quantizer", "com.microsoft:DynamicQuantizeMatMul", fused_product, Fidelity::Inexact, kUnrounded},
      {"lstm-without-quantizer", "com.microsoft:DynamicQuantizeLSTM", lstm_in_floats, Fidelity::Inexact, kUnrounded},
  };
}

}  // namespace whereran::rewrite::inline catalogue
