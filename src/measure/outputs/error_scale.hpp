#pragma once

#include <cmath>
#include <vector>

#include "measure/outputs/criteria.hpp"

namespace whereran::measure::inline outputs {

/// One for each element. 0 is equal, and about 1 is a value that is lost altogether or a label that differs. It is
/// infinite where the two sides disagree about an infinity or a NaN.
using Errors = std::vector<float>;

/// Measures differences from one reference, each beside the size that the value has there.
///
/// That size is the value's distance from the tensor's mean, plus the standard deviation, plus a tenth of the value. So
/// neither an offset nor the zeros around a sparse answer hide an error. In a row, column or channel that is far
/// smaller than the rest, as scores are beside boxes, that slice's own root mean square limits the size.
class ErrorScale {
 public:
  /// `reference` must outlive this.
  ErrorScale(const model::Tensor& reference, const Criterion& criterion);

  /// `actual` has the reference's type and shape.
  [[nodiscard]] Errors errors_of(const model::Tensor& actual) const;
  /// Those of a tensor that has the same value everywhere. They show how much of an answer the reference holds.
  [[nodiscard]] Errors errors_of_blank() const;

 private:
  [[nodiscard]] bool counts(double value) const;
  [[nodiscard]] double size_at(size_t index, double value) const;
  [[nodiscard]] float error_at(size_t index, double got) const;
  void find_masks();
  void find_spread();
  void limit_small_slices();
  void find_label_slices();
  void add_changed_winners(const model::Tensor& actual, Errors& errors) const;

  const model::Tensor& reference_;
  Purpose purpose_;
  double least_size_;
  size_t count_;
  /// Values up to this stand for minus infinity.
  double largest_mask_ = -INFINITY;
  bool has_finite_ = false;
  double mean_ = 0;
  double deviation_ = 0;
  /// A difference that the format cannot tell from none.
  double slack_ = 0;
  /// For each element: the root mean square of its smallest slice. Empty if no slice is small.
  std::vector<float> slice_sizes_;
  /// For each element, if any is a label.
  std::vector<bool> is_label_;
};

/// The root of the sum of squares, with no error counted as more than 1.
double total_error(const Errors& errors);

}  // namespace whereran::measure::inline outputs
