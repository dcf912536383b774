#include <numbers>

#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// Above this, 1 + x² is x² in float32, and x² might soon overflow.
constexpr double kLarge = 1e4;

/// The series below are only as long as float32 needs.
Value single(const Value& x) {
  require(x.type() != Element::Float64);
  return x.wide();
}

Value polynomial(const Value& x, const std::vector<double>& highest_first) {
  Value sum = (x * highest_first[0]) + highest_first[1];
  for (size_t i = 2; i < highest_first.size(); ++i) sum = (sum * x) + highest_first[i];
  return sum;
}

Value with_sign_of(const Value& x, const Value& size) { return where(x < 0, size.then("Neg"), size); }

/// log(1 + x), which keeps its digits near 0.
Value log_of_one_plus(const Value& x) {
  const Value series = x * polynomial(x, {1. / 5, -1. / 4, 1. / 3, -1. / 2, 1});
  return where(x.then("Abs") < 0.05, series, (x + 1).then("Log"));
}

/// The angle is folded below 45 degrees and halved twice. Five terms of its series are then within 2e-9.
Values arc_tangent(Site& s) {
  const Value x = single(s.in());
  const Value size = x.then("Abs");
  const Value is_steep = size > 1;
  Value slope = where(is_steep, 1 / size, size);
  for (int halving = 0; halving < 2; ++halving) slope = slope / (((slope * slope) + 1).then("Sqrt") + 1);
  const Value angle = slope * polynomial(slope * slope, {4. / 9, -4. / 7, 4. / 5, -4. / 3, 4});
  return {with_sign_of(x, where(is_steep, (std::numbers::pi / 2) - angle, angle))};
}

Values hyperbolic_cosine(Site& s) {
  // Half of exp(x) is still a float when exp(x) is not.
  const Value root = (s.in().wide().then("Abs") * 0.5).then("Exp");
  return {(root * 0.5 * root) + (0.5 / root / root)};
}

Values area_sine(Site& s) {
  const Value x = single(s.in());
  const Value size = x.then("Abs");
  const Value square = x * x;
  const Value usual = log_of_one_plus(size + (square / ((square + 1).then("Sqrt") + 1)));
  return {with_sign_of(x, where(size > kLarge, size.then("Log") + std::numbers::ln2, usual))};
}

Values area_cosine(Site& s) {
  const Value x = single(s.in());
  const Value above = x - 1;
  const Value usual = log_of_one_plus(above + (above.then("Sqrt") * (x + 1).then("Sqrt")));
  return {where(x > kLarge, x.then("Log") + std::numbers::ln2, usual)};
}

Values area_tangent(Site& s) {
  const Value x = single(s.in());
  const Value size = x.then("Abs");
  return {with_sign_of(x, log_of_one_plus(2 * size / (1 - size)) * 0.5)};
}

Values gelu(Site& s) {
  const Value x = s.in().wide();
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value step = s.text("approximate") == "tanh" ? (x * ((x * x * (0.044715 * slope)) + slope)).then("Tanh")
                                                     : (x / std::numbers::sqrt2).then("Erf");
  return {x * 0.5 * (step + 1)};
}

}  // namespace

Rules transcendental_rules() {
  return {
      {"atan-by-series", "Atan", arc_tangent},
      {"asin-by-atan", "Asin",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         return {(x / ((1 - x) * (1 + x)).then("Sqrt")).then("Atan")};
       }},
      {"acos-by-atan", "Acos",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         return {((1 - x).then("Sqrt") / (1 + x).then("Sqrt")).then("Atan") * 2};
       }},
      {"tan-by-sin-and-cos", "Tan",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         return {x.then("Sin") / x.then("Cos")};
       }},
      {"cosh-by-exp", "Cosh", hyperbolic_cosine},
      {"sinh-by-tanh", "Sinh",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         return {x.then("Tanh") * x.then("Cosh")};
       }},
      {"asinh-by-log", "Asinh", area_sine},
      {"acosh-by-log", "Acosh", area_cosine},
      {"atanh-by-log", "Atanh", area_tangent},
      // ONNX's own body overflows above 88.
      {"softplus-by-log", "Softplus",
       [](Site& s) -> Values {
         const Value x = single(s.in());
         return {x.then("Relu") + log_of_one_plus(x.then("Abs").then("Neg").then("Exp"))};
       }},
      {"celu-by-exp", "Celu",
       [](Site& s) -> Values {
         const Value x = s.in().wide();
         require(s.real("alpha") > 0);
         return {where(x > 0, x, ((x / s.real("alpha")).then("Exp") - 1) * s.real("alpha"))};
       }},
      {"gelu-by-formula", "Gelu", gelu},
  };
}

}  // namespace whereran::rewrite::inline catalogue
