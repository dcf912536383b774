#include "rewrite/facts.hpp"

#include <bit>
#include <cmath>
#include <span>

#include "catalog/operators.hpp"
#include "util/bytes.hpp"

namespace whereran::rewrite {
namespace {

/// No GPU kernel indexes a longer axis.
constexpr Range kLengths{0, INT32_MAX};

std::optional<Weight> constant_of(const Node& node) {
  if (node.attributes.size() != 1) return std::nullopt;
  const Attribute& value = node.attributes[0];
  if (value.tensor) return value.tensor;
  const bool is_list = value.type == AttributeType::Ints || value.type == AttributeType::Floats;
  const auto of = [&]<typename Number>(Element type, const std::vector<Number>& numbers) {
    return Weight(Tensor{.type = type,
                         .dims = is_list ? Dims{std::ssize(numbers)} : Dims{},
                         .bytes = {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)}});
  };
  if (value.name.starts_with("value_int")) return of(Element::Int64, is_list ? value.integers : Dims{value.integer});
  if (value.name.starts_with("value_float"))
    return of(Element::Float32, is_list ? value.reals : std::vector{value.real});
  return std::nullopt;
}

Element output_type(const Node& node, const Schema& schema, size_t slot, const std::vector<Fact>& inputs) {
  const Parameter* output = schema.output(slot);
  if (output == nullptr || node.has_body()) return Element::Unknown;
  for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    if (node.integer(name, 0) > 0) return element_from_number(node.integer(name, 0));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter* input = schema.input(i);
    if (input != nullptr && input->variable == output->variable && inputs[i].type != Element::Unknown)
      return inputs[i].type;
  }
  if (node.op == "ConstantOfShape") {
    const Attribute* value = node.attribute("value");
    return value != nullptr && value->tensor ? value->tensor->type : Element::Float32;
  }
  if (node.op == "QuantizeLinear") return node.has_input(2) ? inputs[2].type : Element::Uint8;
  if (node.op == "DequantizeLinear" && inputs.size() > 1) return inputs[1].type;
  return std::has_single_bit(output->types) ? element_from_number(std::countr_zero(output->types)) : Element::Unknown;
}

std::optional<Range> span_of(std::span<const Fact> inputs) {
  Range all{INFINITY, -INFINITY};
  for (const Fact& input : inputs) {
    if (!input.whole) return std::nullopt;
    all = {std::min(all.least, input.whole->least), std::max(all.most, input.whole->most)};
  }
  return all;
}

std::optional<Range> range_of_arithmetic(const std::string& op, const Range& a, const Range& b) {
  if (op == "Add") return Range{a.least + b.least, a.most + b.most};
  if (op == "Sub") return Range{a.least - b.most, a.most - b.least};
  if (op != "Mul") return std::nullopt;
  const auto [least, most] = std::minmax({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
  return Range{least, most};
}

std::optional<Range> range_of(const Node& node, size_t slot, const std::vector<Fact>& inputs) {
  const std::string& op = node.op;
  const std::span all(inputs);
  if (is_one_of(op, {"Shape", "ArgMax", "ArgMin", "NonZero"}) || (op == "TopK" && slot == 1)) return kLengths;
  if (op == "ConstantOfShape") {
    const Attribute* value = node.attribute("value");
    return value != nullptr && value->tensor ? fact_of(*value->tensor).whole : Range{};
  }
  if (inputs.empty()) return std::nullopt;
  if (is_one_of(op, {"Concat", "Max", "Min"})) return span_of(all);
  if (op == "Where" && inputs.size() == 3) return span_of(all.subspan(1));
  if (op == "Range" && inputs.size() == 3) return span_of(all.first(2));
  if (op == "Clip" && inputs.size() == 3 && (inputs[0].whole || !is_floating(inputs[0].type)) &&
      span_of(all.subspan(1)))
    return span_of(all.subspan(1));
  if (op::is_view(op) || is_one_of(op, {"Cast", "Expand", "Gather", "GatherElements", "GatherND", "ReduceMax",
                                        "ReduceMin", "Slice", "Split", "Tile", "Transpose"}))
    return inputs[0].whole;
  return inputs.size() == 2 && span_of(all) ? range_of_arithmetic(op, *inputs[0].whole, *inputs[1].whole)
                                            : std::nullopt;
}

}  // namespace

std::optional<Range> whole_numbers_of(Element type) {
  const auto up_to = [](int bits) { return Range{-std::ldexp(1, bits), std::ldexp(1, bits)}; };
  if (!model::is_numeric(type)) return std::nullopt;
  if (type == Element::Bool) return Range{0, 1};
  if (type == Element::BFloat16) return up_to(8);
  if (is_floating(type)) return up_to(type == Element::Float16 ? 11 : type == Element::Float32 ? 24 : 53);
  const double count = std::ldexp(1, static_cast<int>(element_bits(type)));
  return element_name(type).starts_with('u') ? Range{0, count - 1} : Range{-count / 2, (count / 2) - 1};
}

std::optional<Dims> Fact::integers() const {
  if (!value || (type != Element::Int64 && type != Element::Int32)) return std::nullopt;
  Dims numbers(value->size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = type == Element::Int64 ? load<int64_t>(value->bytes, 8 * i) : load<int32_t>(value->bytes, 4 * i);
  }
  return numbers;
}

Fact fact_of(const Weight& weight) {
  constexpr uint64_t kLargestRead = 4096;
  Fact fact{.type = weight.type, .dims = weight.dims, .is_constant = true};
  if (!is_floating(fact.type)) fact.whole = whole_numbers_of(fact.type);
  const bool is_small = element_count(weight.dims).value_or(UINT64_MAX) <= kLargestRead;
  auto values = is_small && model::is_numeric(weight.type) ? weight.values() : std::nullopt;
  if (!values) return fact;
  fact.value = std::make_shared<const Tensor>(std::move(*values));
  fact.whole = Range{INFINITY, -INFINITY};
  for (size_t i = 0; fact.whole && i < fact.value->size(); ++i) {
    const double number = fact.value->get(i);
    fact.whole = Range{std::min(fact.whole->least, number), std::max(fact.whole->most, number)};
    if (!std::isfinite(number) || std::trunc(number) != number) fact.whole.reset();
  }
  return fact;
}

bool needs_no_device(const Node& node, const std::vector<Fact>& inputs) {
  const auto all = [&](const auto& holds) {
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (node.has_input(slot) && !holds(inputs[slot])) return false;
    }
    return true;
  };
  // ORT never folds DequantizeLinear, because it looks for that in patterns.
  if (!node.domain.empty() || node.has_body() || op::is_random(node.op) || node.op == "DequantizeLinear") return false;
  return all([](const Fact& input) { return input.is_constant; }) ||
         (op::is_bookkeeping(node.op) && all([](const Fact& input) {
            return input.is_size || input.value || (input.is_constant && is_index_type(input.type));
          }));
}

std::vector<Fact> infer(const Node& node, int64_t opset, const std::vector<Fact>& inputs) {
  std::vector<Fact> outputs(node.outputs.size());
  const Schema* schema = schema_at(node, opset);
  if (schema == nullptr || outputs.empty()) return outputs;
  if (node.op == "Constant") {
    const auto weight = constant_of(node);
    outputs[0] = weight ? fact_of(*weight) : Fact{.is_constant = true};
    return outputs;
  }
  if (node.op == "Identity" && inputs.size() == 1) return inputs;
  const bool is_free = needs_no_device(node, inputs);
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    Fact& fact = outputs[slot];
    fact.type = output_type(node, *schema, slot, inputs);
    fact.dims = slot == 0 || is_one_of(node.op, {"Split", "TopK"}) ? infer_dims(node, inputs) : std::nullopt;
    fact.is_constant = is_free && std::ranges::none_of(inputs, &Fact::is_size);
    // A tensor that is grown from a shape may be too large for the CPU.
    const bool is_grown = op::can_grow(node.op) && (!fact.dims || fact.dims->size() > 1);
    fact.is_size = (is_free && !fact.is_constant && !is_grown) || (op::reads_only_shape(node.op) && !fact.is_constant);
    const auto limits = whole_numbers_of(fact.type);
    fact.whole = range_of(node, slot, inputs);
    if (!limits || !fact.whole || !limits->holds(*fact.whole))
      fact.whole = is_floating(fact.type) ? std::nullopt : limits;
  }
  return outputs;
}

}  // namespace whereran::rewrite
