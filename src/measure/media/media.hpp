#pragma once

#include "evidence/comparison.hpp"
#include "evidence/request.hpp"
#include "model/tensor.hpp"

namespace whereran::measure::inline media {

/// Whether the output can be read as what the request says that it is.
bool is_media(const model::Tensor& tensor, const CompareRequest& request);

/// Lets a measure of how the output looks or sounds decide `difference`, which compare_tensors has made. It leaves one
/// alone that is too small for that measure, is blank, or is not finite.
void judge_as_perceived(const model::Tensor& actual, const model::Tensor& reference, const CompareRequest& request,
                        OutputDifference& difference);

/// Adds an output's picture or audio metrics, and writes its PNGs or WAVs. `index` keeps their names apart. Throws
/// InputError.
void add_media(const model::Tensor& actual, const model::Tensor& reference, const CompareRequest& request, size_t index,
               OutputMetrics& metrics);

}  // namespace whereran::measure::inline media
