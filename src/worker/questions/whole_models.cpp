#include "worker/questions/whole_models.hpp"

#include "measure/outputs/metrics.hpp"
#include "measure/outputs/outputs.hpp"
#include "util/units.hpp"
#include "worker/outputs/pairs.hpp"

namespace whereran::worker::inline questions {
namespace {

/// Rounding errors that move the original's output at least this share as far explain a difference.
constexpr double kLeastExplained = 0.25;
/// Past this, even inexact rewrites have changed the answer.
constexpr double kMostInexactError = 0.5;

enum class Grow : uint8_t { All, AllButFirst, First };

/// Nothing if no such dimension is dynamic.
std::optional<InputRequest> other_shapes(const TestedModel& tested, Grow grow) {
  InputRequest request{.seed = tested.spec().inputs.seed + 1};
  bool is_other = false;
  for (const InputUsed& input : tested.inputs().used) {
    const model::Value* declared = tested.graph().find_value(input.name);
    Dims& dims = request.shapes[input.name] = input.dims;
    for (size_t axis = 0; declared->dims && axis < std::min(dims.size(), declared->dims->size()); ++axis) {
      // An empty cache stays empty, so that the masks still fit.
      if (declared->dims->at(axis) >= 0 || dims[axis] == 0 || grow == (axis == 0 ? Grow::AllButFirst : Grow::First))
        continue;
      // The side of a picture often has to be a multiple of 32.
      dims[axis] += dims[axis] == 1 ? 1 : dims[axis] < 64 ? 8 : 32;
      is_other = true;
    }
  }
  return is_other ? std::optional(request) : std::nullopt;
}

std::optional<double> relative_error(const model::Tensor& actual, const model::Tensor& expected) {
  return measure::measure_output(actual, expected, {}, 1).relative_error;
}

/// The furthest that rounding errors move the original's output. A shape that moves counts as all of it.
double movement_by_rounding(const TestedModel& fixed, const TestedModel& original, const OutputPair& pair,
                            double enough) {
  double most = 0;
  const auto measure = [&](const TestedModel& tested, const model::Tensor& own) {
    run_with_rounding_errors(tested, original.inputs().tensors, {}, pair.criterion.imposed,
                             [&](const Tensors& outputs) {
                               if (const model::Tensor* moved = find_tensor(outputs, own.name))
                                 most = std::max(most, relative_error(*moved, own).value_or(1));
                               return most < enough;
                             });
  };
  measure(original, pair.expected);
  // No error can be put inside a quantized kernel, but the same arithmetic in floats takes them.
  const auto is_qlinear = [](const model::Node& node) { return node.op.starts_with("QLinear") || node.op == "QGemm"; };
  if (most < kLeastExplained * enough && std::ranges::any_of(original.graph().nodes, is_qlinear))
    measure(fixed, pair.actual);
  return most;
}

ShapeComparison compare_output(const TestedModel& fixed, const TestedModel& original, const OutputPair& pair,
                               bool is_exact) {
  const OutputMetrics metrics = measure::measure_output(pair.actual, pair.expected, pair.criterion, 1);
  ShapeComparison result{"", Agreement::Wrong, pair.expected.name, metrics.relative_error, metrics.cosine};
  const OutputDifference difference = measure::compare_tensors(pair.actual, pair.expected, pair.criterion);
  const double error = metrics.relative_error.value_or(1);
  if (!difference.differs()) {
    result.agreement = Agreement::Match;
  } else if (pair.criterion.lineage.is_random && pair.is_random) {
    result.agreement = Agreement::Unjudged;
  } else if (difference.is_missing || difference.not_finite > 0) {
    result.agreement = Agreement::Wrong;
  } else if (!is_exact && error <= kMostInexactError) {
    result.agreement = Agreement::Approximate;
  } else if ((result.rounding_error = movement_by_rounding(fixed, original, pair, error)) >= kLeastExplained * error &&
             error > 0) {
    result.agreement = Agreement::Sensitive;
  }
  return result;
}

std::optional<ShapeComparison> compare_at(const TestedModel& fixed, const TestedModel& original, bool is_exact) {
  const Tensors& inputs = original.inputs().tensors;
  const auto expected = read_out(original, Side::Cpu, inputs, {}, Step::RunningReference);
  if (!expected) return std::nullopt;
  const Tensors actual = read_out(fixed, Side::Cpu, inputs, {}, Step::RunningReference).value_or(Tensors{});
  // The provider's own precision has no part in two runs on the CPU.
  const measure::Criteria criteria(original.graph(), nullptr, {}, {}, original.spec().tolerance);
  std::optional<Tensors> again;
  ShapeComparison worst;
  bool is_first = true;
  for (const model::Tensor& wanted : *expected) {
    if (!measure::is_comparable(wanted)) continue;
    const model::Tensor* got = find_tensor(actual, wanted.name);
    OutputPair pair{got != nullptr ? *got : model::Tensor{.name = wanted.name}, wanted, criteria.of(wanted)};
    if (pair.criterion.lineage.is_random) {
      if (!again) again = read_out(original, Side::Cpu, inputs, {}, Step::RunningReference).value_or(Tensors{});
      const model::Tensor* second = find_tensor(*again, wanted.name);
      pair.is_random = second != nullptr && second->bytes != wanted.bytes;
    }
    const ShapeComparison own = compare_output(fixed, original, pair, is_exact);
    if (std::exchange(is_first, false) ||
        std::pair(own.agreement, own.relative_error) > std::pair(worst.agreement, worst.relative_error))
      worst = own;
  }
  Strings shapes;
  for (const model::Tensor& input : inputs) shapes.push_back(fmt("{} {}", input.name, shape_text(input.dims)));
  worst.shapes = join_some(shapes, 3);
  return worst;
}

}  // namespace

std::vector<ShapeComparison> compare_whole(const TestedModel& fixed, const TestedModel& original, bool is_exact) {
  const auto first = compare_at(fixed, original, is_exact);
  if (!first) return {};
  for (const Grow grow : {Grow::All, Grow::AllButFirst, Grow::First}) {
    const auto request = first->agreement == Agreement::Wrong ? std::nullopt : other_shapes(original, grow);
    if (!request) continue;
    const auto second =
        compare_at(fixed, original.with_inputs(model::make_inputs(original.graph(), *request)), is_exact);
    if (second) return {*first, *second};
  }
  return {*first};
}

}  // namespace whereran::worker::inline questions
