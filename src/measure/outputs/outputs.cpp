#include "measure/outputs/outputs.hpp"

#include <cmath>

#include "measure/outputs/error_scale.hpp"

namespace whereran::measure::inline outputs {
namespace {

/// An output holds an answer if a constant in its place would be this many tolerances off, or this far.
constexpr double kLeastAnswerInTolerances = 10;
constexpr double kClearAnswer = 0.2;

Doubt doubt_about_agreement(const model::Tensor& reference, const ErrorScale& scale, const Criterion& criterion) {
  const size_t size = reference.size();
  size_t nans = 0;
  for (size_t i = 0; criterion.purpose != Purpose::Labels && i < size; ++i)
    nans += std::isnan(reference.get(i)) ? 1 : 0;
  if (2 * nans > size) return Doubt::NotANumber;
  if (!criterion.lineage.follows_real) return Doubt::None;
  const double least = std::min(kLeastAnswerInTolerances * default_tolerance(criterion.arithmetic), kClearAnswer);
  return std::ranges::any_of(scale.errors_of_blank(), [&](float error) { return error >= least; }) ? Doubt::None
                                                                                                   : Doubt::Blank;
}

}  // namespace

OutputDifference compare_tensors(const model::Tensor& actual, const model::Tensor& reference,
                                 const Criterion& criterion) {
  const bool are_labels = criterion.purpose == Purpose::Labels;
  OutputDifference difference{
      .name = actual.name,
      .dims = actual.dims,
      .reference_dims = reference.dims,
      .is_missing = actual.type != reference.type,
      .elements = reference.size(),
      .are_labels = are_labels,
      .tolerance = are_labels ? 0 : criterion.tolerance,
      .precision = criterion.is_given ? "" : std::string(arithmetic_name(criterion.arithmetic))};
  if (actual.dims != reference.dims || difference.is_missing) {
    difference.wrong = difference.elements;
    return difference;
  }
  const ErrorScale scale(reference, criterion);
  const Errors errors = scale.errors_of(actual);
  for (size_t i = 0; i < errors.size(); ++i) {
    difference.wrong += errors[i] > difference.tolerance ? 1 : 0;
    if (std::isfinite(errors[i])) {
      difference.largest_error = std::max<double>(difference.largest_error, errors[i]);
    } else if (std::isfinite(reference.get(i))) {
      ++difference.not_finite;
    } else {
      ++difference.only_reference_not_finite;
    }
  }
  if (difference.wrong == 0) difference.doubt = doubt_about_agreement(reference, scale, criterion);
  return difference;
}

std::optional<double> smallest_tolerance(const model::Tensor& actual, const model::Tensor& reference,
                                         const Criterion& criterion) {
  const OutputDifference difference = compare_tensors(actual, reference, criterion);
  if (difference.is_missing || difference.not_finite + difference.only_reference_not_finite > 0 ||
      (difference.are_labels && difference.wrong > 0))
    return std::nullopt;
  return rounded_up(difference.largest_error);
}

double rounded_up(double tolerance) {
  if (tolerance == 0) return 0;
  const double step = std::pow(10, std::floor(std::log10(tolerance)) - 1);
  return std::strtod(fmt("{:.2g}", (std::floor((tolerance / step) + 1e-6) + 1) * step).c_str(), nullptr);
}

void widen_to_one_type(model::Tensor& one, model::Tensor& other) {
  if (one.type == other.type || !model::is_numeric(one.type) || !model::is_numeric(other.type) ||
      is_floating(one.type) != is_floating(other.type))
    return;
  Element type = is_floating(one.type) ? Element::Float32 : Element::Int64;
  if (one.type == Element::Float64 || other.type == Element::Float64) type = Element::Float64;
  one = model::converted(one, type);
  other = model::converted(other, type);
}

bool is_comparable(const model::Tensor& tensor) {
  return element_bits(tensor.type) > 0 || tensor.type == Element::String;
}

bool has_non_finite(const model::Tensor& tensor) {
  if (!model::is_numeric_float(tensor.type)) return false;
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) {
    if (!std::isfinite(tensor.get(i))) return true;
  }
  return false;
}

}  // namespace whereran::measure::inline outputs
