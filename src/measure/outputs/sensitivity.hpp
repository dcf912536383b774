#pragma once

#include <vector>

#include "evidence/comparison.hpp"
#include "measure/outputs/error_scale.hpp"

namespace whereran::measure::inline outputs {

/// How far an output moves on the CPU when rounding errors are put into the model.
class Sensitivity {
 public:
  /// `baseline` is the output with no errors put in. It must outlive this.
  Sensitivity(const model::Tensor& baseline, const Criterion& criterion);

  /// The output of one run with errors.
  void add(const model::Tensor& moved);

  /// `difference` is what compare_tensors gave for these two, which differ. It becomes a match if rounding explains
  /// every value and most of the answer stands, and a doubt if rounding may explain it or would hide a fault.
  [[nodiscard]] OutputDifference judge(OutputDifference difference, const model::Tensor& actual,
                                       const model::Tensor& expected) const;

  [[nodiscard]] int runs() const { return runs_; }
  /// For the values that do not jump. Nothing if the output's shape moves, or rounding changes much of its answer.
  [[nodiscard]] std::optional<double> steady_tolerance() const;
  [[nodiscard]] bool jumps_at(size_t index) const;

 private:
  [[nodiscard]] double tolerance() const;

  const model::Tensor& baseline_;
  Criterion criterion_;
  ErrorScale scale_;
  /// The total error of a blank answer, and the largest of any run.
  double answer_;
  double largest_total_ = 0;
  /// The largest root mean square of any run, over the values that did not jump in it.
  double steady_spread_ = 0;
  /// For each value: its largest error in any run, and in how many it jumped.
  Errors movement_;
  std::vector<uint8_t> jumps_;
  int runs_ = 0;
  int reshaped_runs_ = 0;
};

/// Makes it a match if all that is in doubt is a few values that jumped elsewhere than in the runs with rounding
/// errors.
void excuse_unforeseen_jumps(OutputDifference& difference);

}  // namespace whereran::measure::inline outputs
