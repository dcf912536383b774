#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// The first extreme of the reversed axis is the last one.
Values last_extreme(Site& s) {
  require(s.integer("select_last_index") != 0);
  const int64_t axis = s.integer("axis");
  const Value reversed = s.in().slice(axis, -1, INT64_MIN + 1, -1);
  const Value first = reversed.then(s.node().op, {}, {{"axis", axis}, {"keepdims", s.integer("keepdims")}});
  return {(s.in().length(axis) - 1).reshape(Dims{}) - first};
}

Values hardmax_by_places(Site& s) {
  const Value x = s.in();
  const int64_t axis = s.integer("axis");
  const Value places = x.length(axis).count_up().cast(Element::Int32).along(x, axis);
  const Value first = where(x < x.reduce("ReduceMax", {axis}), INT32_MAX, places).reduce("ReduceMin", {axis});
  return {equal(places, first)};
}

Values hardmax_by_count(Site& s) {
  const Value x = s.in();
  const int64_t axis = s.integer("axis");
  const Value is_peak = equal(x, x.reduce("ReduceMax", {axis})).cast(Element::Float32);
  return {where(is_peak.then("CumSum", {s.scalar(Element::Int64, static_cast<double>(axis))}) > 1.5, 0, is_peak)};
}

Values one_hot_by_compare(Site& s) {
  const int64_t axis = s.integer("axis") < 0 ? s.integer("axis") : s.integer("axis") - s.in().rank() - 1;
  const Value depth = s.in(1).cast(Element::Float32).then("Floor").reshape(Dims{1});
  // float64 would be needed for more classes than float32 can count, and no such tensor fits in memory.
  Value given = s.in().cast(Element::Float32).unsqueeze({axis});
  if (is_floating(s.in().type())) given = where(given < 0, given.then("Ceil"), given.then("Floor"));
  const Value chosen = where(given < 0, given + depth, given);
  const Value classes = depth.count_up().along(given, axis);
  return {where(equal(chosen, classes), s.in(2).slice(0, 1, 2), s.in(2).slice(0, 0, 1))};
}

/// Each step doubles the number of elements that every place has taken in.
Values scan_by_doubling(Site& s) {
  Value x = s.in();
  const int64_t axis = x.rank() == 1 ? 0 : x.axis(s.in(1).integers().at(0));
  const int64_t length = x.fixed_dim(axis);
  const bool is_sum = s.node().op == "CumSum";
  const Value rest = x.like(is_sum ? 0 : 1);
  const auto shifted = [&](int64_t by) {
    const Value fill =
        rest.then("Expand", {concat({s.in().lengths(0, axis), s.list({by}), s.in().lengths(axis + 1, x.rank())}, 0)});
    return s.integer("reverse") != 0 ? concat({x.slice(axis, by, length), fill}, axis)
                                     : concat({fill, x.slice(axis, 0, length - by)}, axis);
  };
  require(length > 0);
  if (s.integer("exclusive") != 0) x = shifted(1);
  for (int64_t by = 1; by < length; by *= 2) x = x.then(is_sum ? "Add" : "Mul", {shifted(by)});
  return {x};
}

}  // namespace

Rules selection_rules() {
  return {{"last-index-by-reversal", "ArgMax ArgMin", last_extreme},
          {"hardmax-by-places", "Hardmax", hardmax_by_places},
          {"hardmax-by-count", "Hardmax", hardmax_by_count},
          {"one-hot-by-compare", "OneHot", one_hot_by_compare},
          {"scan-by-doubling", "CumProd CumSum", scan_by_doubling},
          {"features-by-gather", "ai.onnx.ml:ArrayFeatureExtractor", [](Site& s) -> Values {
             require(s.in().rank() > 1);
             return {s.in().then("Gather", {s.in(1).reshape(Dims{-1})}, {{"axis", -1}})};
           }}};
}

}  // namespace whereran::rewrite::inline catalogue
