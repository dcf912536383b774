#include "measure/outputs/error_scale.hpp"

#include <limits>

namespace whereran::measure::inline outputs {
namespace {

/// Models mask with anything from -100 down to the lowest float, and some use several such values.
constexpr double kLargestMask = -100;
constexpr double kMaskOverRest = 10;
constexpr int kMostMaskLevels = 3;
constexpr double kLargestValue = 1e30;

constexpr double kShareOfValue = 0.1;
constexpr double kSliceSizes = 10;
/// A slice of zeros still gets the rounding errors of the sums that it came from.
constexpr double kShareOfDeviation = 1e-3;
/// A slice has a size of its own if it has this many values, or is one of a few fields, as in a box and its score.
constexpr size_t kLeastSlice = 4;
constexpr size_t kMostFields = 8;
/// The winner may change only between scores that are this many times closer than a score's own tolerance.
constexpr double kWinnerWeight = 3;
/// GPUs may flush a smaller float16 to 0.
constexpr double kLeastFloat16 = 0x1p-14;
/// An integer amount may be rounded the other way, if it has this many steps to its deviation.
constexpr double kLeastSteps = 4;

std::string_view label_at(const model::Tensor& tensor, size_t index) {
  if (tensor.type == Element::String) return tensor.strings[index];
  const size_t bits = element_bits(tensor.type);
  return std::string_view(tensor.bytes).substr(index * bits / 8, std::max<size_t>(bits / 8, 1));
}

size_t row_length(const model::Tensor& tensor) {
  return tensor.dims.empty() ? 1 : static_cast<size_t>(tensor.dims.back());
}

bool has_rows_that_sum_to_one(const model::Tensor& tensor, size_t count) {
  const size_t length = row_length(tensor);
  for (size_t start = 0; start < count; start += length) {
    double sum = 0;
    for (size_t i = start; i < start + length; ++i) sum += tensor.get(i) < 0 ? INFINITY : tensor.get(i);
    if (!(std::abs(sum - 1) < 0.01)) return false;
  }
  return true;
}

}  // namespace

ErrorScale::ErrorScale(const model::Tensor& reference, const Criterion& criterion)
    : reference_(reference), purpose_(criterion.purpose), least_size_(criterion.least_size), count_(reference.size()) {
  if (purpose_ == Purpose::Labels || count_ == 0) return;
  if (has_rows_that_sum_to_one(reference, count_)) purpose_ = Purpose::Scores;
  find_masks();
  find_spread();
  limit_small_slices();
  if (criterion.lineage.has_labels) find_label_slices();
  if (criterion.tolerance == 0) return;
  slack_ = criterion.arithmetic == model::Arithmetic::Float16 ? kLeastFloat16 : 0;
  if (reference.type == Element::Float32) slack_ = std::max<double>(slack_, std::numeric_limits<float>::min());
  if (!is_floating(reference.type)) slack_ = deviation_ >= kLeastSteps ? 1 : 0;
}

bool ErrorScale::counts(double value) const { return std::abs(value) < kLargestValue && value > largest_mask_; }

/// A mask would hide every other error. The values around the lowest are one if they dwarf all the rest.
void ErrorScale::find_masks() {
  double ceiling = -INFINITY;
  for (int level = 0; level < kMostMaskLevels; ++level) {
    double lowest = 0;
    for (size_t i = 0; i < count_; ++i) {
      if (const double value = reference_.get(i); counts(value) && value > ceiling) lowest = std::min(lowest, value);
    }
    if (lowest > kLargestMask) return;
    ceiling = lowest / 2;
    double squares = 0;
    double rest = 0;
    for (size_t i = 0; i < count_; ++i) {
      const double value = reference_.get(i);
      if (!counts(value) || value <= ceiling) continue;
      squares += value * value;
      ++rest;
    }
    if (rest > 0 && -lowest > kMaskOverRest * std::sqrt(squares / rest)) largest_mask_ = ceiling;
  }
}

void ErrorScale::find_spread() {
  double counted = 0;
  double spread = 0;
  for (size_t i = 0; i < count_; ++i) {
    const double value = reference_.get(i);
    has_finite_ |= std::isfinite(value);
    if (!counts(value)) continue;
    const double step = value - mean_;
    mean_ += step / ++counted;
    spread += step * (value - mean_);
  }
  deviation_ = std::sqrt(spread / std::max(counted, 1.0));
}

void ErrorScale::limit_small_slices() {
  // A class's column holds small scores by design, and nobody reads them.
  const size_t axes = reference_.dims.size() - (purpose_ == Purpose::Scores && !reference_.dims.empty() ? 1 : 0);
  const double usual = deviation_ + std::abs(mean_);
  size_t stride = count_;
  for (size_t axis = 0; axis < axes; ++axis) {
    const auto length = static_cast<size_t>(reference_.dims[axis]);
    stride /= length;
    if (length < 2 || (count_ / length < kLeastSlice && length > kMostFields)) continue;
    const auto for_each_element = [&](const auto& action) {
      for (size_t start = 0; start < count_; start += stride) {
        const size_t slice = start / stride % length;
        for (size_t i = start; i < start + stride; ++i) action(i, slice);
      }
    };
    std::vector<double> sizes(length);
    std::vector<double> counted(length);
    for_each_element([&](size_t i, size_t slice) {
      const double value = reference_.get(i);
      if (!counts(value)) return;
      sizes[slice] += value * value;
      ++counted[slice];
    });
    for (size_t slice = 0; slice < length; ++slice)
      sizes[slice] = counted[slice] > 0 ? std::sqrt(sizes[slice] / counted[slice]) : INFINITY;
    if (kSliceSizes * std::ranges::min(sizes) >= usual) continue;
    slice_sizes_.resize(count_, INFINITY);
    for_each_element(
        [&](size_t i, size_t slice) { slice_sizes_[i] = std::min(slice_sizes_[i], static_cast<float>(sizes[slice])); });
  }
}

/// A row or a column that holds only whole numbers.
void ErrorScale::find_label_slices() {
  is_label_.resize(count_);
  size_t stride = count_;
  for (const int64_t size : reference_.dims.empty() ? Dims{1} : reference_.dims) {
    const auto length = static_cast<size_t>(size);
    stride /= length;
    std::vector<bool> is_whole(length, true);
    for (size_t i = 0; i < count_; ++i) {
      if (reference_.get(i) != std::round(reference_.get(i))) is_whole[i / stride % length] = false;
    }
    for (size_t i = 0; i < count_; ++i) {
      if (is_whole[i / stride % length]) is_label_[i] = true;
    }
  }
}

double ErrorScale::size_at(size_t index, double value) const {
  const double magnitude = std::abs(value);
  if (deviation_ == 0) return (2 * magnitude) + least_size_;
  double size = std::abs(value - mean_) + deviation_ + (kShareOfValue * magnitude);
  if (!slice_sizes_.empty())
    size = std::min(size, magnitude + (kSliceSizes * slice_sizes_[index]) + (kShareOfDeviation * deviation_));
  return size + least_size_;
}

float ErrorScale::error_at(size_t index, double got) const {
  constexpr double kLargestError = 1e6;
  const double wanted = reference_.get(index);
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return 0;
  if (!std::isfinite(got) || !std::isfinite(wanted)) return INFINITY;
  const double difference = std::abs(got - wanted);
  if (difference <= slack_) return 0;
  if (!is_label_.empty() && is_label_[index] && difference >= 1 && got == std::round(got)) return 1;
  const double error = difference / size_at(index, wanted);
  return std::max(static_cast<float>(error < kLargestError ? error : kLargestError), std::numeric_limits<float>::min());
}

/// The score that should have won is charged with the lead that it had.
void ErrorScale::add_changed_winners(const model::Tensor& actual, Errors& errors) const {
  const size_t length = row_length(reference_);
  for (size_t start = 0; start < count_; start += length) {
    size_t wanted = start;
    size_t got = start;
    for (size_t i = start; i < start + length; ++i) {
      if (reference_.get(i) > reference_.get(wanted)) wanted = i;
      if (actual.get(i) > actual.get(got)) got = i;
    }
    const float lead = error_at(wanted, reference_.get(got));
    if (std::isfinite(lead)) errors[wanted] = std::max(errors[wanted], static_cast<float>(kWinnerWeight) * lead);
  }
}

Errors ErrorScale::errors_of(const model::Tensor& actual) const {
  Errors errors(count_);
  if (actual.bytes == reference_.bytes && actual.strings == reference_.strings) return errors;
  for (size_t i = 0; i < count_; ++i) {
    errors[i] = purpose_ == Purpose::Labels ? static_cast<float>(label_at(actual, i) != label_at(reference_, i))
                                            : error_at(i, actual.get(i));
  }
  if (purpose_ == Purpose::Scores) add_changed_winners(actual, errors);
  return errors;
}

Errors ErrorScale::errors_of_blank() const {
  Errors errors(count_);
  if (purpose_ != Purpose::Labels) {
    for (size_t i = 0; has_finite_ && i < count_; ++i) errors[i] = std::min(error_at(i, count_ > 1 ? mean_ : 0), 1.0F);
    return errors;
  }
  if (count_ == 1) return {label_at(reference_, 0).find_first_not_of('\0') == std::string_view::npos ? 0.0F : 1.0F};
  std::unordered_map<std::string_view, size_t> tally;
  std::string_view commonest;
  size_t most = 0;
  for (size_t i = 0; i < count_; ++i) {
    const std::string_view label = label_at(reference_, i);
    if (const size_t seen = ++tally[label]; seen > most) std::tie(commonest, most) = std::pair(label, seen);
  }
  for (size_t i = 0; i < count_; ++i) errors[i] = static_cast<float>(label_at(reference_, i) != commonest);
  return errors;
}

double total_error(const Errors& errors) {
  double squares = 0;
  for (const double error : errors) squares += std::min(error * error, 1.0);
  return std::sqrt(squares);
}

}  // namespace whereran::measure::inline outputs
