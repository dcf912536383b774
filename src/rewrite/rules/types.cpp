#include "catalog/operators.hpp"
#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// The operator gives the same whole numbers in any type that holds its inputs and its results.
constexpr std::string_view kSameInAnyType =
    "Abs Add ArgMax ArgMin Clip Concat DepthToSpace Equal Expand Flatten Gather GatherElements GatherND Greater "
    "GreaterOrEqual Less LessOrEqual Max MaxPool Min Mul Pad ReduceMax ReduceMin Relu Reshape Sign Slice SpaceToDepth "
    "Split Squeeze Sub Tile TopK Transpose Trilu Unsqueeze Where";

/// The node again, with `to` in place of the type of its data. Indices, axes and sizes stay as they are.
Values with_whole_numbers_in(Site& s, Element to) {
  const Schema* schema = schema_at(s.node(), newest_opset());
  require(schema != nullptr);
  const size_t first = s.node().op == "Where" ? 1 : 0;
  const Element from = s.in(first).type();
  require(from != to && !is_floating(from));
  const auto is_held = [&](const Fact& fact) { return fact.whole && whole_numbers_of(to)->holds(*fact.whole); };
  Values inputs = s.inputs();
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot] || schema->input(slot)->variable != schema->input(first)->variable) continue;
    require(is_held(inputs[slot].fact()));
    inputs[slot] = inputs[slot].cast(to);
  }
  Values results = s.again(inputs);
  if (is_one_of(s.node().op, {"Add", "Sub", "Mul"})) {
    // In its own type, a result that is out of range would have wrapped.
    const Range exact = s.result().whole.value_or(Range{-1e300, 1e300});
    const Range limits = *whole_numbers_of(from);
    require(whole_numbers_of(to)->holds(exact) && (exact.least > limits.least || exact.most < limits.most));
  }
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (results[slot].type() == to && is_held(s.result(slot)))
      results[slot] = results[slot].whole(*s.result(slot).whole);
  }
  return results;
}

Values with_floats_in(Site& s, Element from, Element to) {
  const Node& node = s.node();
  require(!node.has_body() && !op::is_random(node.op) &&
          !is_one_of(node.op, {"BitCast", "Cast", "CastLike", "Identity", "Shape", "Size"}));
  const Schema* schema = schema_at(node, newest_opset());
  Values inputs = s.inputs();
  bool is_changed = false;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot] || inputs[slot].type() != from || (schema != nullptr && !schema->input(slot)->takes(to)))
      continue;
    inputs[slot] = inputs[slot].cast(to);
    is_changed = true;
  }
  require(is_changed);
  Values results = s.again(inputs);
  for (size_t slot = 0; schema == nullptr && slot < results.size(); ++slot) {
    if (!node.has_output(slot)) continue;
    require(s.result(slot).type != Element::Unknown);
    s.draft().fact_of_new(results[slot].name()) = {.type = s.result(slot).type == from ? to : s.result(slot).type,
                                                   .dims = s.result(slot).dims};
  }
  return results;
}

}  // namespace

Rules type_rules() {
  return {
      {"in-int32", kSameInAnyType, [](Site& s) { return with_whole_numbers_in(s, Element::Int32); }},
      {"in-float32", kSameInAnyType, [](Site& s) { return with_whole_numbers_in(s, Element::Float32); }},
      {"in-int64", kSameInAnyType, [](Site& s) { return with_whole_numbers_in(s, Element::Int64); }},
      {"float16-in-float32", "*", [](Site& s) { return with_floats_in(s, Element::Float16, Element::Float32); }},
      {"bfloat16-in-float32", "*", [](Site& s) { return with_floats_in(s, Element::BFloat16, Element::Float32); }},
      {"float64-in-float32", "*", [](Site& s) { return with_floats_in(s, Element::Float64, Element::Float32); },
       Fidelity::Inexact, "computes in float32 what was float64"},
      {"float32-in-float16", "*", [](Site& s) { return with_floats_in(s, Element::Float32, Element::Float16); },
       Fidelity::Inexact, "computes in float16 what was float32"},
  };
}

}  // namespace whereran::rewrite::inline catalogue
