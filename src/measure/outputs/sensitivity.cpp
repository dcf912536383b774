#include "measure/outputs/sensitivity.hpp"

#include "measure/outputs/outputs.hpp"

namespace whereran::measure::inline outputs {
namespace {

/// A few runs do not show the farthest that a value can move.
constexpr double kMargin = 2;
/// Among many values, the farthest lies this many times the root mean square out.
constexpr double kTailInSpreads = 12;
/// A value that moves further has jumped. That excuses this value alone, and widens the tolerance of no other.
constexpr double kLargestSteadyMove = 0.25;
/// The most that a match may differ by in all, as a share of what a blank answer would.
constexpr double kLargestLoss = 0.3;

}  // namespace

Sensitivity::Sensitivity(const model::Tensor& baseline, const Criterion& criterion)
    : baseline_(baseline),
      criterion_(criterion),
      scale_(baseline, criterion),
      answer_(total_error(scale_.errors_of_blank())),
      movement_(baseline.size()),
      jumps_(baseline.size()) {}

void Sensitivity::add(const model::Tensor& moved) {
  ++runs_;
  if (moved.dims != baseline_.dims || moved.type != baseline_.type) {
    ++reshaped_runs_;
    return;
  }
  Errors errors = scale_.errors_of(moved);
  double squares = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    // An overflow that the errors cause excuses nothing.
    if (!std::isfinite(errors[i])) errors[i] = 0;
    movement_[i] = std::max(movement_[i], errors[i]);
    jumps_[i] += errors[i] > kLargestSteadyMove ? 1 : 0;
    squares += errors[i] > kLargestSteadyMove ? 0 : errors[i] * errors[i];
  }
  steady_spread_ = std::max(steady_spread_, std::sqrt(squares / std::max<double>(errors.size(), 1)));
  largest_total_ = std::max(largest_total_, total_error(errors));
}

bool Sensitivity::jumps_at(size_t index) const { return jumps_[index] > 0; }

double Sensitivity::tolerance() const {
  if (criterion_.purpose == Purpose::Labels) return 0;
  if (criterion_.is_given) return criterion_.tolerance;
  double largest = std::min(kTailInSpreads * steady_spread_ / kMargin, kLargestSteadyMove);
  for (size_t i = 0; i < movement_.size(); ++i) {
    if (!jumps_at(i)) largest = std::max<double>(largest, movement_[i]);
  }
  return std::max(criterion_.tolerance, std::min(rounded_up(kMargin * largest), kMargin * kLargestSteadyMove));
}

std::optional<double> Sensitivity::steady_tolerance() const {
  if (reshaped_runs_ > 0 || largest_total_ > kLargestLoss * answer_) return std::nullopt;
  return tolerance();
}

OutputDifference Sensitivity::judge(OutputDifference difference, const model::Tensor& actual,
                                    const model::Tensor& expected) const {
  difference.noisy_runs = runs_;
  if (actual.dims != expected.dims || expected.dims != baseline_.dims || reshaped_runs_ == runs_) {
    if (reshaped_runs_ > 0) difference.doubt = Doubt::ShapeMoves;
    return difference;
  }
  const double widened = tolerance();
  const Errors errors = ErrorScale(expected, criterion_).errors_of(actual);
  uint64_t wrong = 0;
  uint64_t excused = 0;
  double largest_wrong = 0;
  double squares = 0;
  bool needs_widening = false;
  for (size_t i = 0; i < errors.size(); ++i) {
    if (errors[i] <= widened) {
      squares += errors[i] * errors[i];
      needs_widening |= errors[i] > difference.tolerance;
    } else if (jumps_at(i) && errors[i] <= kMargin * movement_[i]) {
      ++excused;
    } else {
      ++wrong;
      largest_wrong = std::max<double>(largest_wrong, errors[i]);
    }
  }
  // The most sensitive value sets the tolerance, which must not excuse a drift of all the others. The spread of many
  // values is known closely, and that of a few is not.
  const double count = std::max<double>(errors.size(), 1);
  const double spread = std::sqrt(squares / count);
  const auto has_drifted_by = [&](double factor) {
    return needs_widening && spread > std::max(difference.tolerance / 2, factor * steady_spread_);
  };
  const bool has_drifted = has_drifted_by(std::min(1.25 + (3 / std::sqrt(count)), kMargin));
  const bool has_drifted_far = has_drifted_by(kMargin);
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
  const bool are_jumps_usual = wrong == 0 || (static_cast<double>(wrong) <= kMargin * novel_jumps &&
                                              largest_wrong <= kMargin * std::ranges::max(movement_));
  const bool may_be_rounding = (!has_drifted_far && are_jumps_usual) ||
                               (difference.rounding_loss > kLargestLoss && total <= kMargin * largest_total_);
  if (may_be_rounding && (difference.wrong > 0 || difference.loss > kLargestLoss)) difference.doubt = Doubt::Sensitive;
  return difference;
}

void excuse_unforeseen_jumps(OutputDifference& difference) {
  // An output that has drifted keeps its own tolerance.
  if (difference.doubt != Doubt::Sensitive || !difference.is_widened ||
      difference.loss > std::min(kLargestLoss, difference.rounding_loss))
    return;
  difference.excused += std::exchange(difference.wrong, 0);
  difference.doubt = Doubt::None;
}

}  // namespace whereran::measure::inline outputs
