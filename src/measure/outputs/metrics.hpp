#pragma once

#include "evidence/comparison.hpp"
#include "measure/outputs/criteria.hpp"

namespace whereran::measure::inline outputs {

/// All but the judgement, the image, the audio and the files.
OutputMetrics measure_output(const model::Tensor& actual, const model::Tensor& reference, const Criterion& criterion,
                             int top_k);

}  // namespace whereran::measure::inline outputs
