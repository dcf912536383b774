#include "measure/sensitivity.hpp"

#include <cmath>

#include "measure/outputs.hpp"

namespace whereran {
namespace {

/// A few runs do not show the farthest that a value can move.
constexpr double kMargin = 2;
/// A value that moves further has jumped. That excuses this value alone, and widens the tolerance of no other.
constexpr double kLargestSteadyMove = 0.25;
/// The most that a match may differ by in all, as a share of what a blank answer would.
constexpr double kLargestLoss = 0.3;

}  // namespace

Sensitivity::Sensitivity(const Tensor& baseline, const Criterion& criterion)
    : baseline_(baseline),
      criterion_(criterion),
      scale_(baseline, criterion),
      answer_(total_error(scale_.errors_of_blank())),
      movement_(baseline.size()),
      jumps_(baseline.size()) {}

void Sensitivity::add(const Tensor& moved) {
  ++runs_;
  if (moved.dims != baseline_.dims || moved.type != baseline_.type) {
    ++reshaped_runs_;
    return;
  }
  Errors errors = scale_.errors_of(moved);
  for (size_t i = 0; i < errors.size(); ++i) {
    // An overflow that the errors cause excuses nothing.
    if (!std::isfinite(errors[i])) errors[i] = 0;
    movement_[i] = std::max(movement_[i], errors[i]);
    jumps_[i] += errors[i] > kLargestSteadyMove ? 1 : 0;
  }
  largest_total_ = std::max(largest_total_, total_error(errors));
}

bool Sensitivity::jumps_at(size_t index) const { return jumps_[index] > 0; }

double Sensitivity::tolerance() const {
  if (criterion_.purpose == Purpose::Labels) return 0;
  double largest = 0;
  for (size_t i = 0; !criterion_.is_given && i < movement_.size(); ++i) {
    if (!jumps_at(i)) largest = std::max<double>(largest, movement_[i]);
  }
  return std::max(criterion_.tolerance, rounded_up(kMargin * largest));
}

std::optional<double> Sensitivity::steady_tolerance() const {
  if (reshaped_runs_ > 0 || largest_total_ > kLargestLoss * answer_) return std::nullopt;
  return tolerance();
}

OutputDifference Sensitivity::judge(OutputDifference difference, const Tensor& actual, const Tensor& expected) const {
  difference.noisy_runs = runs_;
  if (actual.dims != expected.dims || expected.dims != baseline_.dims || reshaped_runs_ == runs_) {
    if (reshaped_runs_ > 0) difference.doubt = Doubt::ShapeMoves;
    return difference;
  }
  const double widened = tolerance();
  const Errors errors = ErrorScale(expected, criterion_).errors_of(actual);
  uint64_t wrong = 0;
  uint64_t excused = 0;
  double steady = 0;
  double steady_errors = 0;
  double steady_movement = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    if (errors[i] > widened) ++(jumps_at(i) && errors[i] <= kMargin * movement_[i] ? excused : wrong);
    if (jumps_at(i) || errors[i] > widened) continue;
    ++steady;
    steady_errors += errors[i] * errors[i];
    steady_movement += movement_[i] * movement_[i];
  }
  // The most sensitive value sets the tolerance, which must not excuse a drift of all the others.
  const bool has_drifted = steady_errors > std::max(steady * difference.tolerance * difference.tolerance,
                                                    kMargin * kMargin * steady_movement);
  const double total = total_error(errors);
  const auto share_of_answer = [&](double part) { return part < answer_ ? part / answer_ : (part > 0 ? 1.0 : 0.0); };
  difference.loss = share_of_answer(total);
  difference.rounding_loss = share_of_answer(largest_total_);
  if (!has_drifted) {
    difference.is_widened = widened > difference.tolerance;
    difference.tolerance = widened;
    difference.excused = excused;
    difference.wrong = wrong;
  }
  // Each run has jumps that no other run has, so a healthy provider's may have about as many.
  const double novel_jumps = static_cast<double>(std::ranges::count(jumps_, 1)) / (runs_ - reshaped_runs_);
  const bool may_be_rounding = (!has_drifted && static_cast<double>(wrong) <= kMargin * novel_jumps) ||
                               (difference.rounding_loss > kLargestLoss && total <= kMargin * largest_total_);
  if (may_be_rounding && (difference.wrong > 0 || difference.loss > kLargestLoss)) difference.doubt = Doubt::Sensitive;
  return difference;
}

}  // namespace whereran
