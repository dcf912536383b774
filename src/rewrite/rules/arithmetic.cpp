#include <cfloat>
#include <cmath>

#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

Value in_pairs(Site& s, const std::string& op) {
  const auto widened = [&](const Value& value) { return op == "Add" ? value.wide() : value; };
  Value all = widened(s.in());
  for (size_t slot = 1; slot < s.node().inputs.size(); ++slot) all = all.then(op, {widened(s.in(slot))});
  return all;
}

Values round_to_even(Site& s) {
  const Value x = s.in().wide();
  const Value floor = x.then("Floor");
  const Value rest = x - floor;
  const Value even = ((floor + 1) * 0.5).then("Floor") * 2;
  return {where(rest > 0.5, floor + 1, where(equal(rest, 0.5), even, floor))};
}

Value truncated(const Value& x) {
  const Value whole = x.then("Abs").then("Floor");
  return where(x < 0, whole.then("Neg"), whole);
}

Values integer_remainder(Site& s) {
  const Value a = s.in(0);
  const Value b = s.in(1);
  require(!is_floating(a.type()));
  const Value rest = a - (a / b * b);
  if (s.integer("fmod") != 0 || element_name(a.type()).starts_with('u')) return {rest};
  return {where(b < 0, where(rest > 0, rest + b, rest), where(rest < 0, rest + b, rest))};
}

Values float_remainder(Site& s) {
  const Value a = s.in(0).wide();
  const Value b = s.in(1).wide();
  require(s.integer("fmod") != 0);
  return {a - (truncated(a / b) * b)};
}

/// Dividing by it loses nothing, however large the quotient is.
Values remainder_of_power_of_two(Site& s) {
  int exponent = 0;
  require(std::abs(std::frexp(s.in(1).number(), &exponent)) == 0.5 && exponent > 0);
  return float_remainder(s);
}

Values logic_by_sums(Site& s) {
  Value count = s.in().cast(Element::Float32);
  if (s.node().op == "Not") return {count < 0.5};
  count = count + s.in(1).cast(Element::Float32);
  return {s.node().op == "Xor" ? equal(count, 1) : count > (s.node().op == "And" ? 1.5 : 0.5)};
}

Values is_infinite(Site& s) {
  const Value x = s.in().wide();
  const double most = x.type() == Element::Float64 ? DBL_MAX : FLT_MAX;
  const bool above = s.integer("detect_positive") != 0;
  const bool below = s.integer("detect_negative") != 0;
  require(above || below);
  return {above && below ? x.then("Abs") > most : above ? x > most : x < -most};
}

Values power_by_products(Site& s) {
  const double exponent = s.in(1).number();
  require(s.in(1).rank() <= s.in().rank() && exponent == std::trunc(exponent) && exponent >= 1 && exponent <= 8);
  Value product = s.in();
  for (int done = 1; done < static_cast<int>(exponent); ++done) product = product * s.in();
  return {product};
}

Values clip_by_bounds(Site& s) {
  const Value raised = s.in(1) ? s.in().then("Max", {s.in(1)}) : s.in();
  return {s.in(2) ? raised.then("Min", {s.in(2)}) : raised};
}

Values gemm_by_product(Site& s) {
  const auto side = [&](size_t slot, const char* flag) {
    return s.integer(flag) != 0 ? s.in(slot).transpose({1, 0}) : s.in(slot);
  };
  const auto scaled = [&](const Value& value, const char* factor) {
    require(s.real(factor) == 1 || is_floating(value.type()));
    return s.real(factor) == 1 ? value : value * s.real(factor);
  };
  const Value left = side(0, "transA");
  const Value product = scaled(left.then("MatMul", {side(1, "transB")}), "alpha");
  return {s.in(2) && s.real("beta") != 0 ? product + scaled(s.in(2), "beta") : product};
}

Values determinant_by_minors(Site& s) {
  const Value x = s.in().wide();
  const int64_t size = x.fixed_dim(-1);
  require(size >= 1 && size <= 3);
  Values cells;
  for (int64_t at = 0; at < size * size; ++at)
    cells.push_back(x.slice(-2, at / size, (at / size) + 1).slice(-1, at % size, (at % size) + 1));
  const auto cross = [&](size_t a, size_t b, size_t c, size_t d) {
    return (cells[a] * cells[b]) - (cells[c] * cells[d]);
  };
  const Value result =
      size == 1   ? x
      : size == 2 ? cross(0, 3, 1, 2)
                  : (cells[0] * cross(4, 8, 5, 7)) - (cells[1] * cross(3, 8, 5, 6)) + (cells[2] * cross(3, 7, 4, 6));
  return {result.squeeze({-2, -1})};
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"sum-by-adds", "Sum", [](Site& s) -> Values { return {in_pairs(s, "Add")}; }},
      {"mean-by-adds", "Mean",
       [](Site& s) -> Values { return {in_pairs(s, "Add") / static_cast<double>(s.node().inputs.size())}; }},
      {"extreme-in-pairs", "Max Min",
       [](Site& s) -> Values {
         require(s.node().inputs.size() != 2);
         return {in_pairs(s, s.node().op)};
       }},
      {"extreme-by-choice", "Max Min",
       [](Site& s) -> Values {
         require(s.node().inputs.size() == 2);
         return {where(s.node().op == "Max" ? s.in(0) < s.in(1) : s.in(0) > s.in(1), s.in(1), s.in(0))};
       }},
      {"relu-by-max", "Relu", [](Site& s) -> Values { return {s.in().then("Max", {s.in().like(0)})}; }},
      {"clip-by-bounds", "Clip", clip_by_bounds},
      {"abs-by-choice", "Abs", [](Site& s) -> Values { return {where(s.in() < 0, 0.0 - s.in(), s.in())}; }},
      {"neg-by-sub", "Neg", [](Site& s) -> Values { return {0.0 - s.in()}; }},
      {"sign-by-choice", "Sign",
       [](Site& s) -> Values { return {where(s.in() > 0, 1, where(s.in() < 0, -1, s.in()))}; }},
      {"reciprocal-by-div", "Reciprocal", [](Site& s) -> Values { return {1 / s.in()}; }},
      {"ceil-by-floor", "Ceil", [](Site& s) -> Values { return {s.in().then("Neg").then("Floor").then("Neg")}; }},
      {"round-by-floor", "Round", round_to_even},
      {"power-by-products", "Pow", power_by_products},
      {"power-of-one-type", "Pow",
       [](Site& s) -> Values {
         require(s.in(0).type() != s.in(1).type());
         const Value base = s.in().wide();
         return {base.then("Pow", {s.in(1).cast(base.type())})};
       }},
      {"remainder-by-div", "Mod", integer_remainder},
      {"remainder-by-floor", "Mod", remainder_of_power_of_two},
      {"remainder-by-rounded-div", "Mod", float_remainder, Fidelity::Inexact,
       "loses digits of a remainder where the quotient is large"},
      {"logic-by-sums", "And Not Or Xor", logic_by_sums},
      {"bitwise-not-by-sub", "BitwiseNot", [](Site& s) -> Values { return {-1 - s.in()}; }},
      {"is-inf-by-compare", "IsInf", is_infinite},
      {"is-nan-by-compare", "IsNaN",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         return {(x.then("Abs") > -1).then("Not")};
       }},
      {"gemm-by-matmul", "Gemm", gemm_by_product},
      {"det-by-minors", "Det", determinant_by_minors},
      {"binarizer-by-compare", "ai.onnx.ml:Binarizer",
       [](Site& s) -> Values { return {(s.in().wide() > s.real("threshold")).cast(s.in().type())}; }},
  };
}

}  // namespace whereran::rewrite::inline catalogue
