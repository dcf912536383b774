#pragma once

#include "evidence/comparison.hpp"
#include "measure/outputs.hpp"

namespace whereran {

/// All but `matches`, the image, the audio and the files.
OutputMetrics measure_output(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance, int top_k);

}  // namespace whereran
