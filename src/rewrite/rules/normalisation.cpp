#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

struct Standardised {
  Value values;
  Value mean;
  Value inverse_deviation;
};

Standardised standardise(const Value& x, const Dims& axes, double epsilon) {
  const Value mean = x.reduce("ReduceMean", axes);
  const Value centred = x - mean;
  const Value inverse = 1 / ((centred * centred).reduce("ReduceMean", axes) + epsilon).then("Sqrt");
  return {centred * inverse, mean, inverse};
}

Dims axes_from(const Value& x, int64_t axis) { return axis < 0 ? axes_between(axis, 0) : axes_between(axis, x.rank()); }

Value by_channel(Site& s, size_t slot) { return s.in(slot).cast(s.in().wide().type()).along(s.in(), 1); }

Values layer_normalisation(Site& s) {
  const Value x = s.in().wide();
  const auto [values, mean, inverse] = standardise(x, axes_from(x, s.integer("axis")), s.real("epsilon"));
  const Value scaled = values * s.in(1).cast(x.type());
  return {s.in(2) ? scaled + s.in(2).cast(x.type()) : scaled, mean, inverse};
}

Values rms_normalisation(Site& s) {
  const Value x = s.in().wide();
  const Value power = (x * x).reduce("ReduceMean", axes_from(x, s.integer("axis")));
  return {x / (power + s.real("epsilon")).then("Sqrt") * s.in(1).cast(x.type())};
}

Values instance_normalisation(Site& s) {
  const Value x = s.in().wide();
  return {(standardise(x, axes_from(x, 2), s.real("epsilon")).values * by_channel(s, 1)) + by_channel(s, 2)};
}

Values group_normalisation(Site& s) {
  const Value x = s.in().wide();
  const Value count = s.list({s.integer("num_groups")});
  const Value groups = x.reshape({s.list({0}), count, x.size_from(1) / count});
  return {(standardise(groups, {2}, s.real("epsilon")).values.reshape({x.shape()}) * by_channel(s, 1)) +
          by_channel(s, 2)};
}

Values batch_normalisation(Site& s) {
  require(s.integer("training_mode") == 0);
  const Value factor = by_channel(s, 1) / (by_channel(s, 4) + s.real("epsilon")).then("Sqrt");
  return {((s.in().wide() - by_channel(s, 3)) * factor) + by_channel(s, 2)};
}

Values lp_normalisation(Site& s) {
  const Value x = s.in().wide();
  const Dims axis{s.integer("axis")};
  const Value norm =
      s.integer("p") == 1 ? x.then("Abs").reduce("ReduceSum", axis) : (x * x).reduce("ReduceSum", axis).then("Sqrt");
  return {where(equal(norm, 0), 0, x / norm)};
}

/// A pool that runs across the channels.
Values local_response(Site& s) {
  const Value x = s.in().wide();
  const int64_t size = s.integer("size");
  const Value rows = (x * x).reshape({x.length(0), s.list({1}), x.length(1), x.size_from(2)});
  const Value padded = rows.then("Pad", {s.list({0, 0, (size - 1) / 2, 0, 0, 0, size / 2, 0})});
  const Value mean = padded.then("AveragePool", {}, {{"kernel_shape", Dims{size, 1}}}).reshape({x.shape()});
  return {x * ((mean * s.real("alpha")) + s.real("bias")).then("Pow", {x.like(-s.real("beta"))})};
}

Values mean_variance(Site& s) {
  const Value x = s.in().wide();
  return {standardise(x, s.integers("axes"), 0).values};
}

Values softmax_by_exp(Site& s) {
  const Value x = s.in().wide();
  const Dims axis{s.integer("axis")};
  const Value shifted = x - x.reduce("ReduceMax", axis);
  const Value powers = shifted.then("Exp");
  const Value total = powers.reduce("ReduceSum", axis);
  return {s.node().op == "Softmax" ? powers / total : shifted - total.then("Log")};
}

/// ONNX's own body overflows.
Values log_sum_exp(Site& s) {
  constexpr double kLargest = 1e38;
  const Value x = s.in().wide();
  const Attribute empty("noop_with_empty_axes", s.integer("noop_with_empty_axes"));
  const Value peak = x.then("ReduceMax", {s.in(1)}, {empty}).then("Clip", {x.like(-kLargest), x.like(kLargest)});
  const Value kept = (x - peak).then("Exp").then("ReduceSum", {s.in(1)}, {empty}).then("Log") + peak;
  return {s.integer("keepdims") != 0 ? kept : kept.then("ReduceSum", {s.in(1)}, s.node().attributes)};
}

Values cross_entropy(Site& s) {
  const Value logs = s.in().then("LogSoftmax", {}, {{"axis", 1}});
  return {logs.then("NegativeLogLikelihoodLoss", {s.in(1), s.in(2)}, s.node().attributes), logs};
}

}  // namespace

Rules normalisation_rules() {
  return {{"layer-norm-by-means", "LayerNormalization", layer_normalisation},
          {"rms-norm-by-means", "RMSNormalization", rms_normalisation},
          {"instance-norm-by-means", "InstanceNormalization", instance_normalisation},
          {"group-norm-by-means", "GroupNormalization", group_normalisation},
          {"batch-norm-by-scaling", "BatchNormalization", batch_normalisation},
          {"lp-norm-by-sums", "LpNormalization", lp_normalisation},
          {"lrn-by-pool", "LRN", local_response},
          {"mvn-by-means", "MeanVarianceNormalization", mean_variance},
          {"softmax-by-exp", "LogSoftmax Softmax", softmax_by_exp},
          {"log-sum-exp-by-peak", "ReduceLogSumExp", log_sum_exp},
          {"cross-entropy-by-log-softmax", "SoftmaxCrossEntropyLoss", cross_entropy}};
}

}  // namespace whereran::rewrite::inline catalogue
