#pragma once

#include <string>
#include <vector>

#include "evidence/evidence.hpp"
#include "evidence/gate.hpp"
#include "model/graph.hpp"
#include "model/tensor.hpp"

namespace whereran {

struct Tolerance {
  double relative = 0;
  /// What sets it: "float32", "TF32", "float16", "bfloat16", "quantized".
  std::string precision;
  /// Integer outputs come from floating-point work, so that a few may differ where two values nearly tie.
  bool integers_may_flip = false;
};

/// The tolerance of the coarsest arithmetic that the model, or a provider with these options, uses.
Tolerance choose_tolerance(const Graph& graph, const std::vector<ProviderChoice>& providers, const Options& variables);

/// A finite element is wrong when it is off by more than the tolerance times (its size + the tensor's RMS): rounding
/// errors follow the size of the terms that were summed, and not that of a sum that happens to be near 0.
/// None is counted if at most 1 in 100 is that far off, and none by more than 10 times as much.
OutputDifference compare_tensors(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance);

/// The least `relative`, rounded up, with which compare_tensors passes two numeric tensors of one type and shape.
/// Nothing if none does. For integers it is 0, the one given, or nothing.
std::optional<double> smallest_tolerance(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance);

/// Of the numeric outputs on which two runs agree.
std::vector<OutputSample> sample_outputs(const std::vector<Tensor>& first, const std::vector<Tensor>& last,
                                         const Tolerance& tolerance);

/// If both are floats, or both are integers, gives them one type that holds the values of either.
void widen_to_one_type(Tensor& one, Tensor& other);

bool is_comparable(const Tensor& tensor);
bool has_non_finite(const Tensor& tensor);

}  // namespace whereran
