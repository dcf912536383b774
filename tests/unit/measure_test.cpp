#include <gtest/gtest.h>

#include <cmath>

#include "measure/outputs.hpp"
#include "measure/statistics.hpp"

namespace whereran {
namespace {

using Values = std::vector<double>;

Tensor tensor_of(const Values& values, Element type) {
  Tensor tensor{
      .type = type, .dims = {std::ssize(values)}, .bytes = std::string(byte_count(type, values.size()), '\0')};
  for (size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

OutputDifference compare(const Values& actual, const Values& reference, Element type = Element::Float32,
                         const Tolerance& tolerance = {.relative = 1e-3}) {
  return compare_tensors(tensor_of(actual, type), tensor_of(reference, type), tolerance);
}

TEST(Statistics, APercentileIsOneOfTheSamples) {
  EXPECT_EQ(percentile({4, 1, 3, 2}, 50), 2);
  EXPECT_EQ(percentile({4, 1, 3, 2}, 95), 4);
  EXPECT_EQ(percentile({7}, 0), 7);
}

TEST(Outputs, RoundingNearZeroPassesAndARealErrorDoesNot) {
  EXPECT_TRUE(compare({100, 0.01}, {100, 0}).matches());
  EXPECT_EQ(compare({100, 1}, {100, 0}).wrong, 1U);
  EXPECT_EQ(compare({0, 0}, {1e-4, 1e-4}).wrong, 2U);
  EXPECT_FALSE(compare({1}, {1, 1}).matches());
}

TEST(Outputs, AFewNearStraysPassAndManyOrFarOnesDoNot) {
  const auto wrong = [](size_t count, double value) {
    Values actual(200, 1);
    std::fill_n(actual.begin(), count, value);
    return compare(actual, Values(200, 1)).wrong;
  };
  EXPECT_EQ(wrong(2, 1.01), 0U);
  EXPECT_EQ(wrong(3, 1.01), 3U);
  EXPECT_EQ(wrong(1, 1.03), 1U);
}

TEST(Outputs, AMasksHugeValuesHideNothing) { EXPECT_EQ(compare({-3e38, 2}, {-3e38, 1}).wrong, 1U); }

TEST(Outputs, InfinitiesAndNansMustAgree) {
  EXPECT_TRUE(compare({NAN, INFINITY}, {NAN, INFINITY}).matches());
  EXPECT_EQ(compare({NAN, INFINITY, 1}, {1, 1, NAN}).not_finite, 2U);
  EXPECT_EQ(compare({-INFINITY, 1}, {INFINITY, NAN}).wrong, 2U);
}

TEST(Outputs, AFewLabelsMayFlipOnlyAfterFloatingPointWork) {
  const Values labels(200, 5);
  Values one_off = labels;
  one_off[0] = 6;
  const Tolerance after_floats{.relative = 1e-3, .integers_may_flip = true};
  EXPECT_FALSE(compare(one_off, labels, Element::Int64).matches());
  EXPECT_TRUE(compare(one_off, labels, Element::Int64, after_floats).matches());
  EXPECT_FALSE(compare(Values(200, 6), labels, Element::Int64, after_floats).matches());
}

TEST(Outputs, TheCoarsestArithmeticSetsTheTolerance) {
  const Graph half{.values = {{.type = Element::Float16}}};
  EXPECT_EQ(choose_tolerance({}, {{"webgpu"}}, {}).precision, "float32");
  EXPECT_EQ(choose_tolerance({}, {{"cuda"}}, {}).precision, "TF32");
  EXPECT_EQ(choose_tolerance({}, {{"cuda", {{"use_tf32", "0"}}}}, {}).precision, "float32");
  EXPECT_EQ(choose_tolerance({}, {{"cuda"}}, {{"NVIDIA_TF32_OVERRIDE", "0"}}).precision, "float32");
  EXPECT_EQ(choose_tolerance({}, {{"tensorrt", {{"trt_fp16_enable", "True"}}}}, {}).precision, "float16");
  EXPECT_EQ(choose_tolerance({}, {{"migraphx"}}, {{"ORT_MIGRAPHX_FP16_ENABLE", "1"}}).precision, "float16");
  EXPECT_EQ(choose_tolerance(half, {{"cuda"}}, {}).precision, "float16");
}

}  // namespace
}  // namespace whereran
