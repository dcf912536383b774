#include <gtest/gtest.h>

#include <cmath>

#include "measure/outputs/outputs.hpp"
#include "measure/outputs/sensitivity.hpp"
#include "measure/statistics/statistics.hpp"

namespace whereran {
namespace {

using Values = std::vector<double>;

model::Tensor tensor_of(const Values& values, Element type) {
  model::Tensor tensor{
      .type = type, .dims = {std::ssize(values)}, .bytes = std::string(byte_count(type, values.size()), '\0')};
  for (size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

OutputDifference compare(const Values& actual, const Values& reference, Element type = Element::Float32,
                         const measure::Criterion& criterion = {.tolerance = 1e-3}) {
  return measure::compare_tensors(tensor_of(actual, type), tensor_of(reference, type), criterion);
}

TEST(Statistics, APercentileIsOneOfTheSamples) {
  EXPECT_EQ(measure::percentile({4, 1, 3, 2}, 50), 2);
  EXPECT_EQ(measure::percentile({4, 1, 3, 2}, 95), 4);
  EXPECT_EQ(measure::percentile({7}, 0), 7);
}

Values ramp(size_t size) {
  Values values;
  for (size_t i = 0; i < size; ++i) values.push_back(static_cast<double>(i) - (static_cast<double>(size) / 2));
  return values;
}

Values changed(Values values, size_t index, double by) {
  values[index] += by;
  return values;
}

TEST(Outputs, RoundingNearZeroPassesAndARealErrorDoesNot) {
  EXPECT_TRUE(compare(changed(ramp(200), 100, 0.01), ramp(200)).matches());
  EXPECT_EQ(compare(changed(ramp(200), 100, 1), ramp(200)).wrong, 1U);
  EXPECT_EQ(compare({0, 0}, {1e-4, 1e-4}).wrong, 2U);
  EXPECT_FALSE(compare({1}, {1, 1}).matches());
}

TEST(Outputs, AnOffsetHidesNoError) {
  const measure::Criterion coarse{.tolerance = 0.05};
  EXPECT_TRUE(compare({101, 102, 103}, {103, 102, 101}, Element::Float32, coarse).differs());
  EXPECT_TRUE(compare({103.1, 102, 101}, {103, 102, 101}, Element::Float32, coarse).matches());
}

TEST(Outputs, TheWinnerMayChangeOnlyAtANearTie) {
  const measure::Criterion coarse{.tolerance = 0.05};
  const auto swapped = [&](double lead) {
    return compare({0.5 - lead, 0.5 + lead, 0, 0}, {0.5 + lead, 0.5 - lead, 0, 0}, Element::Float32, coarse);
  };
  EXPECT_TRUE(swapped(0.002).matches());
  EXPECT_EQ(swapped(0.01).wrong, 1U);
}

TEST(Outputs, AMasksHugeValuesHideNothing) { EXPECT_EQ(compare({-3e38, 2}, {-3e38, 1}).wrong, 1U); }

TEST(Outputs, InfinitiesAndNansMustAgree) {
  EXPECT_TRUE(compare({NAN, INFINITY, 1}, {NAN, INFINITY, 1}).matches());
  EXPECT_EQ(compare({NAN, NAN, 1}, {NAN, NAN, 1}).doubt, Doubt::NotANumber);
  EXPECT_EQ(compare({NAN, INFINITY, 1}, {1, 1, NAN}).not_finite, 2U);
  EXPECT_EQ(compare({-INFINITY, 1}, {INFINITY, NAN}).wrong, 2U);
}

/// The reference is a ramp of 200, which rounding moves as in `runs`.
OutputDifference measured(const Values& actual, const std::vector<Values>& runs) {
  const measure::Criterion criterion{.tolerance = 1e-3};
  const model::Tensor reference = tensor_of(ramp(200), Element::Float32);
  const model::Tensor got = tensor_of(actual, Element::Float32);
  measure::Sensitivity sensitivity(reference, criterion);
  for (const Values& run : runs) sensitivity.add(tensor_of(run, Element::Float32));
  return sensitivity.judge(measure::compare_tensors(got, reference, criterion), got, reference);
}

TEST(Sensitivity, AJumpExcusesThatValueAlone) {
  const std::vector<Values> runs(2, changed(ramp(200), 7, 100));
  EXPECT_EQ(measured(changed(ramp(200), 7, 100), runs).excused, 1U);
  EXPECT_TRUE(measured(changed(ramp(200), 7, 100), runs).matches());
  EXPECT_TRUE(measured(changed(ramp(200), 8, 100), runs).differs());
  EXPECT_TRUE(measured(changed(ramp(200), 8, 1), runs).differs());
}

TEST(Sensitivity, UnforeseenJumpsAreExcusedOnlyIfRoundingChangesMoreInAll) {
  const auto shaken = [](double by, std::initializer_list<size_t> jumps) {
    Values values = ramp(200);
    for (size_t i = 0; i < values.size(); ++i) values[i] += i % 2 == 0 ? by : -by;
    for (const size_t at : jumps) values[at] += 100;
    return values;
  };
  const auto is_excused = [&](const Values& actual) {
    OutputDifference difference = measured(actual, {shaken(-1, {7, 9})});
    EXPECT_EQ(difference.doubt, Doubt::Sensitive);
    measure::excuse_unforeseen_jumps(difference);
    return difference.matches();
  };
  EXPECT_TRUE(is_excused(shaken(1, {8})));
  EXPECT_FALSE(is_excused(shaken(1, {8, 10, 12})));
  EXPECT_FALSE(is_excused(shaken(1.8, {8})));
}

TEST(Sensitivity, OneSensitiveValueExcusesNoDriftOfTheRest) {
  const std::vector<Values> runs{changed(ramp(200), 100, 5)};
  Values drifted = ramp(200);
  for (double& value : drifted) value += 5;
  EXPECT_TRUE(measured(changed(ramp(200), 99, 5), runs).matches());
  EXPECT_TRUE(measured(drifted, runs).differs());
}

TEST(Sensitivity, TwiceTheSpreadOfRoundingIsNoMatch) {
  const auto shaken = [](double by) {
    Values values = ramp(200);
    for (size_t i = 0; i < values.size(); ++i) values[i] += i % 2 == 0 ? by : -by;
    return values;
  };
  EXPECT_TRUE(measured(shaken(1.2), {shaken(-1)}).matches());
  EXPECT_EQ(measured(shaken(1.8), {shaken(-1)}).doubt, Doubt::Sensitive);
  EXPECT_TRUE(measured(shaken(2.5), {shaken(-1)}).differs());
}

TEST(Sensitivity, TheToleranceIsWidenedToAHalfAtMost) {
  Values moved = ramp(200);
  for (double& value : moved) value += 10;
  EXPECT_EQ(measured(moved, {moved}).tolerance, 0.5);
}

TEST(Sensitivity, WhatRoundingScramblesIsNeitherRightNorWrong) {
  Values scrambled = ramp(200);
  std::ranges::reverse(scrambled);
  EXPECT_EQ(measured(scrambled, {scrambled}).doubt, Doubt::Sensitive);
  EXPECT_EQ(measured(ramp(199), {ramp(201)}).doubt, Doubt::ShapeMoves);
  EXPECT_TRUE(measured(ramp(199), {ramp(200)}).differs());
}

TEST(Criteria, AProviderSetsTheArithmeticOfWhatItComputes) {
  // x -> MatMul -> product, and x -> Neg -> sign
  const model::Graph graph{
      .nodes = {{.op = "MatMul", .inputs = {0, 0}, .outputs = {1}}, {.op = "Neg", .inputs = {0}, .outputs = {2}}},
      .values = {{.name = "x", .type = Element::Float32, .source = Source::Input},
                 {.name = "product", .producer = 0},
                 {.name = "sign", .producer = 1}},
      .value_by_name = {{"x", 0}, {"product", 1}, {"sign", 2}}};
  const auto of = [&](const char* output, const ProviderChoice& provider, const Options& variables = {}) {
    const measure::Criteria criteria(graph, nullptr, {provider}, variables, std::nullopt);
    return measure::arithmetic_name(criteria.of({.name = output, .type = Element::Float32}).arithmetic);
  };
  EXPECT_EQ(of("product", {"webgpu"}), "float32");
  EXPECT_EQ(of("product", {"cuda"}), "TF32");
  EXPECT_EQ(of("sign", {"cuda"}), "float32");
  EXPECT_EQ(of("product", {"cuda", {{"use_tf32", "0"}}}), "float32");
  EXPECT_EQ(of("product", {"cuda"}, {{"NVIDIA_TF32_OVERRIDE", "0"}}), "float32");
  EXPECT_EQ(of("sign", {"tensorrt", {{"trt_fp16_enable", "True"}}}), "float16");
  EXPECT_EQ(of("product", {"migraphx"}, {{"ORT_MIGRAPHX_FP16_ENABLE", "1"}}), "float16");
}

}  // namespace
}  // namespace whereran
