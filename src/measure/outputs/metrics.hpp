#pragma once

#include "evidence/comparison.hpp"
#include "measure/outputs/criteria.hpp"

namespace whereran {

/// All but the judgement, the image, the audio and the files.
OutputMetrics measure_output(const Tensor& actual, const Tensor& reference, const Criterion& criterion, int top_k);

}  // namespace whereran
