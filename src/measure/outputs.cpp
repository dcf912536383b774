#include "measure/outputs.hpp"

#include <cmath>

#include "catalog/operators.hpp"

namespace whereran {
namespace {

constexpr double kFloat32 = 1e-3;
constexpr double kTf32 = 1e-2;
constexpr double kFloat16 = 5e-2;
constexpr double kCoarse = 3e-1;
/// Outputs that should be 0 come out as rounding noise, which has no size to be relative to.
constexpr double kSmallestScale = 1e-3;
/// Rounding errors have a long tail, so the largest grows with the tensor. This share of elements may be strays.
constexpr double kShareOfStrays = 0.01;
constexpr double kFarthestStrayInTolerances = 10;

bool is_on(const Options& options, const std::string& key) {
  const auto found = options.find(key);
  return found != options.end() && is_one_of(lower(found->second), {"1", "true"});
}

bool is_off(const Options& options, const char* key) { return options.contains(key) && !is_on(options, key); }

/// Masks stand for minus infinity with -10,000 or less, and would hide every other error. So such values are left out
/// where they dwarf the rest.
double root_mean_square(const Tensor& tensor) {
  constexpr double kLargestMask = -5000;
  constexpr double kLargestValue = 1e30;
  constexpr double kDwarfs = 20;
  std::array<double, 2> sums{};
  std::array<double, 2> counts{};
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) {
    const double value = tensor.get(i);
    if (!(std::abs(value) < kLargestValue)) continue;
    const size_t kind = value <= kLargestMask ? 1 : 0;
    sums.at(kind) += value * value;
    ++counts.at(kind);
  }
  const double rest = std::sqrt(sums[0] / std::max(counts[0], 1.0));
  const bool are_masks = counts[0] > 0 && std::sqrt(sums[1] / std::max(counts[1], 1.0)) > kDwarfs * rest;
  return are_masks ? rest : std::sqrt((sums[0] + sums[1]) / std::max(counts[0] + counts[1], 1.0));
}

double scale_of(const Tensor& reference) { return std::max(root_mean_square(reference), kSmallestScale); }

double scaled_error(double got, double wanted, double scale) {
  return std::abs(got - wanted) / (std::abs(wanted) + scale);
}

void compare_floats(const Tensor& actual, const Tensor& reference, double tolerance, OutputDifference& difference) {
  const double scale = scale_of(reference);
  uint64_t strays = 0;
  for (size_t i = 0; i < difference.elements; ++i) {
    const double got = actual.get(i);
    const double wanted = reference.get(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (std::isfinite(got) && std::isfinite(wanted)) {
      const double error = scaled_error(got, wanted, scale);
      difference.largest_error = std::max(difference.largest_error, std::isfinite(error) ? error : 1);
      if (!(error <= tolerance)) ++(error <= kFarthestStrayInTolerances * tolerance ? strays : difference.wrong);
    } else {
      ++difference.wrong;
      if (std::isfinite(wanted)) ++difference.not_finite;
    }
  }
  const bool are_few = static_cast<double>(strays) <= kShareOfStrays * static_cast<double>(difference.elements);
  if (difference.wrong > 0 || !are_few) difference.wrong += strays;
}

void compare_integers(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance,
                      OutputDifference& difference) {
  const size_t width = element_bits(reference.type) / 8;
  // An 8-bit result of floating-point work is a rounded value, not a label.
  const bool is_rounded = tolerance.integers_may_flip && width == 1 && reference.type != Element::Bool;
  const double slack = is_rounded ? std::ceil(tolerance.relative * root_mean_square(reference)) : 0;
  for (size_t i = 0; i < difference.elements; ++i) {
    if (actual.bytes.compare(i * width, width, reference.bytes, i * width, width) == 0) continue;
    if (!is_rounded || std::abs(actual.get(i) - reference.get(i)) > slack) ++difference.wrong;
  }
  const double share =
      static_cast<double>(difference.wrong) / static_cast<double>(std::max<uint64_t>(difference.elements, 1));
  difference.largest_error = share;
  if (tolerance.integers_may_flip && share <= kShareOfStrays) difference.wrong = 0;
}

}  // namespace

Tolerance choose_tolerance(const Graph& graph, const std::vector<ProviderChoice>& providers, const Options& variables) {
  Tolerance tolerance{kFloat32, "float32"};
  const auto at_least = [&](double relative, const char* precision) {
    if (relative > tolerance.relative) tolerance = {relative, precision};
  };
  for (const auto& [id, options] : providers) {
    const bool nvidia = is_one_of(id, {"cuda", "tensorrt", "tensorrt-rtx"});
    if (nvidia && !is_off(options, "use_tf32") && !is_off(variables, "NVIDIA_TF32_OVERRIDE")) at_least(kTf32, "TF32");
    // OpenVINO picks float16 on a GPU, and bfloat16 on a CPU that has it, unless told otherwise.
    const auto precision = options.find("precision");
    const bool exact = precision != options.end() && is_one_of(precision->second, {"FP32", "ACCURACY"});
    const auto uses = [&](const std::string& type, const std::string& variable) {
      return is_on(options, "trt_" + type + "_enable") || is_on(options, "migraphx_" + type + "_enable") ||
             (id == "migraphx" && is_on(variables, "ORT_MIGRAPHX_" + variable + "_ENABLE"));
    };
    if ((id == "openvino" && !exact) || uses("fp16", "FP16")) at_least(kFloat16, "float16");
    if (uses("bf16", "BF16")) at_least(kCoarse, "bfloat16");
    if (uses("int8", "INT8") || uses("fp8", "FP8")) at_least(kCoarse, "quantized");
  }
  bool has_floats = false;
  for (const Value& value : graph.values) {
    has_floats |= is_floating(value.type);
    if (value.type == Element::Float16) at_least(kFloat16, "float16");
    if (value.type == Element::BFloat16) at_least(kCoarse, "bfloat16");
  }
  for (const Node& node : graph.nodes) {
    if (op::is_quantized(node.op) || node.op == "MatMulNBits") at_least(kCoarse, "quantized");
  }
  tolerance.integers_may_flip = has_floats;
  return tolerance;
}

OutputDifference compare_tensors(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance) {
  OutputDifference difference{.name = reference.name,
                              .dims = actual.dims,
                              .reference_dims = reference.dims,
                              .is_missing = actual.type != reference.type,
                              .elements = reference.size()};
  if (actual.dims != reference.dims || difference.is_missing) {
    difference.wrong = difference.elements;
  } else if (reference.type == Element::String) {
    for (size_t i = 0; i < difference.elements; ++i)
      difference.wrong += actual.strings[i] != reference.strings[i] ? 1 : 0;
  } else if (is_floating(reference.type)) {
    compare_floats(actual, reference, tolerance.relative, difference);
  } else {
    compare_integers(actual, reference, tolerance, difference);
  }
  return difference;
}

std::optional<double> smallest_tolerance(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance) {
  if (compare_tensors(actual, reference, {}).matches()) return 0;
  if (!is_floating(reference.type) || actual.type != reference.type)
    return compare_tensors(actual, reference, tolerance).matches() ? std::optional(tolerance.relative) : std::nullopt;
  const double scale = scale_of(reference);
  std::vector<double> errors(reference.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    const double got = actual.get(i);
    const double wanted = reference.get(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    errors[i] = scaled_error(got, wanted, scale);
    if (!std::isfinite(errors[i])) return std::nullopt;
  }
  const auto last_within = errors.begin() + static_cast<ptrdiff_t>(kShareOfStrays * static_cast<double>(errors.size()));
  std::ranges::nth_element(errors, last_within, std::greater());
  const double least = std::max(*last_within, std::ranges::max(errors) / kFarthestStrayInTolerances);
  const double step = std::pow(10, std::floor(std::log10(least)) - 1);
  return std::strtod(fmt("{:.2g}", (std::floor((least / step) + 1e-6) + 1) * step).c_str(), nullptr);
}

std::vector<OutputSample> sample_outputs(const std::vector<Tensor>& first, const std::vector<Tensor>& last,
                                         const Tolerance& tolerance) {
  constexpr size_t kValues = 32;
  std::vector<OutputSample> samples;
  for (size_t index = 0; index < std::min(first.size(), last.size()); ++index) {
    const Tensor& tensor = last[index];
    if (!is_numeric(tensor.type) || !compare_tensors(first[index], tensor, tolerance).matches()) continue;
    const bool is_rounded =
        is_floating(tensor.type) ||
        (tolerance.integers_may_flip && element_bits(tensor.type) == 8 && tensor.type != Element::Bool);
    OutputSample& sample = samples.emplace_back(
        tensor.name, tensor.dims, is_rounded ? std::max(tolerance.relative, 1e-9) : 0, root_mean_square(tensor));
    const size_t size = tensor.size();
    for (size_t i = 0; i < size; ++i) sample.not_finite += std::isfinite(tensor.get(i)) ? 0 : 1;
    const size_t count = std::min(size, kValues);
    for (size_t i = 0; i < count; ++i) {
      // Even steps alone would fall into one column.
      const double value = tensor.get((i * size / count) + (i * 7 % (size / count)));
      sample.values.push_back(std::isfinite(value) ? value : 0);
    }
  }
  return samples;
}

void widen_to_one_type(Tensor& one, Tensor& other) {
  if (one.type == other.type || !is_numeric(one.type) || !is_numeric(other.type) ||
      is_floating(one.type) != is_floating(other.type))
    return;
  Element type = is_floating(one.type) ? Element::Float32 : Element::Int64;
  if (one.type == Element::Float64 || other.type == Element::Float64) type = Element::Float64;
  one = converted(one, type);
  other = converted(other, type);
}

bool is_comparable(const Tensor& tensor) { return is_numeric(tensor.type) || tensor.type == Element::String; }

bool has_non_finite(const Tensor& tensor) {
  if (!is_numeric(tensor.type) || !is_floating(tensor.type)) return false;
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) {
    if (!std::isfinite(tensor.get(i))) return true;
  }
  return false;
}

}  // namespace whereran
