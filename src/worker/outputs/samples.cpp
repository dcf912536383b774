#include "worker/outputs/samples.hpp"

#include <cmath>
#include <set>

#include "measure/outputs/outputs.hpp"
#include "measure/outputs/sensitivity.hpp"
#include "worker/outputs/pairs.hpp"

namespace whereran::worker::inline outputs {
namespace {

/// Locks hold values from these places, so they never change.
std::vector<size_t> sampled_places(size_t size) {
  constexpr size_t kValues = 32;
  const size_t count = std::min(size, kValues);
  std::vector<size_t> places;
  // Even steps alone would fall into one column.
  for (size_t i = 0; i < count; ++i) places.push_back((i * size / count) + (i * 7 % (size / count)));
  return places;
}

/// Masks stand for minus infinity with -10,000 or less, and are left out where they dwarf the rest.
double root_mean_square(const model::Tensor& tensor) {
  constexpr double kLargestMask = -5000;
  constexpr double kLargestValue = 1e30;
  constexpr double kDwarfs = 20;
  std::array<double, 2> sums{};
  std::array<double, 2> counts{};
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) {
    const double value = tensor.get(i);
    if (!(std::abs(value) < kLargestValue)) continue;
    const size_t kind = value <= kLargestMask ? 1 : 0;
    sums.at(kind) += value * value;
    ++counts.at(kind);
  }
  const double rest = std::sqrt(sums[0] / std::max(counts[0], 1.0));
  const bool are_masks = counts[0] > 0 && std::sqrt(sums[1] / std::max(counts[1], 1.0)) > kDwarfs * rest;
  return are_masks ? rest : std::sqrt((sums[0] + sums[1]) / std::max(counts[0] + counts[1], 1.0));
}

OutputSample sample_of(const model::Tensor& tensor, const measure::Criterion& criterion) {
  OutputSample sample{tensor.name, tensor.dims,
                      criterion.purpose == measure::Purpose::Labels ? 0 : std::max(criterion.tolerance, 1e-9),
                      root_mean_square(tensor)};
  const size_t size = tensor.size();
  for (size_t i = 0; i < size; ++i) sample.not_finite += std::isfinite(tensor.get(i)) ? 0 : 1;
  for (const size_t place : sampled_places(size))
    sample.values.push_back(std::isfinite(tensor.get(place)) ? tensor.get(place) : 0);
  return sample;
}

/// Another machine rounds in another way, and the gate has only the lock's tolerance to allow for that.
void widen_for_rounding(const TestedModel& tested, const std::vector<OutputPair>& outputs,
                        std::vector<OutputSample>& samples) {
  const auto on_cpu = read_out(tested, Side::Cpu, tested.inputs().tensors, {}, Step::RunningReference);
  if (!on_cpu) return;
  std::map<std::string, measure::Sensitivity> sensitivities;
  model::Arithmetic imposed = model::Arithmetic::Float32;
  for (const OutputPair& output : outputs) {
    const model::Tensor* baseline = find_tensor(*on_cpu, output.actual.name);
    if (baseline == nullptr) continue;
    sensitivities.try_emplace(baseline->name, *baseline, output.criterion);
    imposed = std::max(imposed, output.criterion.imposed);
  }
  run_with_rounding_errors(tested, tested.inputs().tensors, {}, imposed, [&](const Tensors& moved) {
    for (auto& [name, sensitivity] : sensitivities) sensitivity.add(*find_tensor(moved, name));
    return true;
  });
  std::erase_if(samples, [&](OutputSample& sample) {
    const auto found = sensitivities.find(sample.name);
    if (found == sensitivities.end()) return false;
    const auto tolerance = found->second.steady_tolerance();
    if (!tolerance || find_tensor(*on_cpu, sample.name)->dims != sample.dims) return true;
    sample.tolerance = std::max(sample.tolerance, *tolerance);
    const auto jumps = [&](size_t place) { return found->second.jumps_at(place); };
    if (std::ranges::any_of(sampled_places(element_count(sample.dims).value_or(0)), jumps))
      sample = sample.shape_alone();
    return false;
  });
}

/// A size can follow from an input's values, as that of a Range does. One that the model fixes or an input has cannot.
void hide_private_sizes(const TestedModel& tested, OutputSample& sample) {
  std::set<int64_t> known;
  for (const model::Tensor& input : tested.inputs().tensors) known.insert(input.dims.begin(), input.dims.end());
  for (const model::Value& value : tested.graph().values) {
    if (value.name == sample.name && value.dims) known.insert(value.dims->begin(), value.dims->end());
  }
  std::ranges::replace_if(sample.dims, [&](int64_t size) { return !known.contains(size); }, OutputSample::kAnySize);
}

}  // namespace

std::vector<OutputSample> sample_outputs(const TestedModel& tested, const Tensors& first, const Tensors& last,
                                         const model::Graph* final_graph, const CheckPlan& plan) {
  const measure::Criteria criteria = criteria_for(tested, final_graph);
  const bool is_for_lock = plan.is_for_lock;
  const bool is_private = !tested.spec().inputs.files.empty();
  std::vector<OutputSample> samples;
  std::vector<OutputPair> sensitive;
  for (size_t index = 0; index < std::min(first.size(), last.size()); ++index) {
    const model::Tensor& tensor = last[index];
    if (!model::is_numeric(tensor.type)) continue;
    const measure::Criterion criterion = criteria.of(tensor);
    const OutputDifference between_runs = measure::compare_tensors(first[index], tensor, criterion);
    if (is_for_lock && between_runs.differs()) continue;
    OutputSample& sample = samples.emplace_back(sample_of(tensor, criterion));
    if (is_for_lock && (is_private || !between_runs.matches())) sample = sample.shape_alone();
    if (is_for_lock && (criterion.lineage.has_jump || criterion.arithmetic != model::Arithmetic::Float32))
      sensitive.push_back({.actual = {.name = tensor.name}, .criterion = criterion});
  }
  if (!sensitive.empty()) widen_for_rounding(tested, sensitive, samples);
  for (OutputSample& sample : samples) {
    if (is_private) hide_private_sizes(tested, sample);
  }
  return samples;
}

}  // namespace whereran::worker::inline outputs
