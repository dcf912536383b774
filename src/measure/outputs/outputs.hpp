#pragma once

#include <optional>

#include "evidence/comparison.hpp"
#include "measure/outputs/criteria.hpp"

namespace whereran::measure::inline outputs {

/// Every value must be within the tolerance, on the scale of ErrorScale. If they all are, but a constant tensor would
/// nearly have passed too, or most values are NaN, the result has that doubt.
OutputDifference compare_tensors(const model::Tensor& actual, const model::Tensor& reference,
                                 const Criterion& criterion);

/// The least tolerance, rounded up, at which two tensors of one type and shape do not differ. Nothing if there is none.
std::optional<double> smallest_tolerance(const model::Tensor& actual, const model::Tensor& reference,
                                         const Criterion& criterion);

/// Up to two figures.
double rounded_up(double tolerance);

/// If both are floats, or both are integers, gives them one type that holds the values of either.
void widen_to_one_type(model::Tensor& one, model::Tensor& other);

bool is_comparable(const model::Tensor& tensor);
bool has_non_finite(const model::Tensor& tensor);

}  // namespace whereran::measure::inline outputs
