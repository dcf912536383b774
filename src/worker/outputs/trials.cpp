#include "worker/outputs/trials.hpp"

#include "host/machine.hpp"
#include "measure/outputs/outputs.hpp"
#include "model/tensors/data_set.hpp"
#include "os/file.hpp"
#include "protocol/channel.hpp"
#include "worker/outputs/pairs.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr size_t kValueSets = 3;

/// A given tensor is rotated, which keeps its values valid. One of a few values, or a list of integers, is more likely
/// a setting or a shape, and stays.
Tensors inputs_of_set(const TestedModel& tested, const std::vector<InputRequest>& more_shapes, size_t set) {
  constexpr uint64_t kFewValues = 4;
  if (set >= kValueSets) return model::make_inputs(tested.source_graph(), more_shapes.at(set - kValueSets)).tensors;
  InputRequest request = tested.spec().inputs;
  request.seed += set;
  model::Inputs inputs = model::make_inputs(tested.source_graph(), request);
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    model::Tensor& tensor = inputs.tensors[i];
    if (inputs.used[i].file.empty() || !model::is_numeric(tensor.type) || tensor.size() <= kFewValues ||
        (!is_floating(tensor.type) && tensor.dims.size() < 2))
      continue;
    const uint64_t steps = set == 0 ? 0 : (set * tensor.size() / 7) + set;
    std::ranges::rotate(tensor.bytes, tensor.bytes.begin() + static_cast<ptrdiff_t>(byte_count(tensor.type, steps)));
  }
  return std::move(inputs.tensors);
}

OrtResult<Tensors> run_set(const TestedModel& tested, const Session& session,
                           const std::vector<InputRequest>& more_shapes, size_t set) {
  protocol::channel::send_step(Step::Running);
  const Tensors inputs = inputs_of_set(tested, more_shapes, set);
  return session.run(Feed(tested.ort(), inputs)).transform([&](const auto& outputs) { return session.read(outputs); });
}

std::string folder_of_set(const std::string& folder, size_t set) { return fmt("{}/{}", folder, set); }

}  // namespace

std::optional<OutputDifference> first_changed_output(const TestedModel& tested, const Tensors& inputs,
                                                     const Tensors& outputs, const Tensors& earlier,
                                                     const measure::Criteria& criteria) {
  std::vector<OutputPair> pairs;
  for (const model::Tensor& wanted : earlier) {
    const model::Tensor* got = find_tensor(outputs, wanted.name);
    OutputPair pair{got != nullptr ? *got : model::Tensor{.name = wanted.name}, wanted, criteria.of(wanted)};
    if (measure::compare_tensors(pair.actual, pair.expected, pair.criterion).differs())
      pairs.push_back(std::move(pair));
  }
  if (pairs.empty()) return std::nullopt;
  const Tensors on_cpu = read_out(tested, Side::Cpu, inputs, {}, Step::RunningReference).value_or(Tensors{});
  for (OutputPair& pair : pairs) {
    if (const model::Tensor* own = find_tensor(on_cpu, pair.actual.name)) pair.on_cpu = *own;
  }
  const auto differences = judge_pairs(tested, inputs, pairs);
  const auto changed = std::ranges::find_if_not(differences, &OutputDifference::matches);
  return changed != differences.end() ? std::optional(*changed) : std::nullopt;
}

OrtResult<protocol::SavedOutputs> save_outputs(const TestedModel& tested, const Session& session,
                                               const std::vector<InputRequest>& more_shapes,
                                               const std::string& folder) {
  const measure::Criteria criteria = criteria_for(tested, nullptr);
  const auto first = run_set(tested, session, more_shapes, 0);
  const auto again = first.and_then([&](const auto&) { return run_set(tested, session, more_shapes, 0); });
  if (!again) return std::unexpected(again.error());
  protocol::SavedOutputs saved{.folder = folder, .providers = tested.accelerators()};
  const auto agrees = [&](const Tensors& outputs, size_t i) {
    return !measure::is_comparable((*first)[i]) ||
           !measure::compare_tensors(outputs[i], (*first)[i], criteria.of(outputs[i])).differs();
  };
  bool is_random = false;
  for (size_t i = 0; i < first->size(); ++i) is_random |= !agrees(*again, i);
  for (size_t set = 0; set < kValueSets + more_shapes.size(); ++set) {
    auto outputs = set == 0 ? first : run_set(tested, session, more_shapes, set);
    if (!outputs && set >= kValueSets) return std::unexpected(outputs.error());
    if (!outputs) continue;
    Tensors kept;
    for (size_t i = 0; i < outputs->size(); ++i) {
      // In a random model, integers can agree by chance.
      if (!measure::is_comparable((*first)[i]) || !agrees(*again, i) || (is_random && !is_floating((*first)[i].type)))
        continue;
      saved.follow_inputs |= set < kValueSets && !agrees(*outputs, i);
      kept.push_back(std::move((*outputs)[i]));
    }
    if (kept.empty()) break;
    model::write_data_set(folder_of_set(folder, set), nullptr, kept);
    saved.sets.push_back(set);
  }
  return saved;
}

OrtResult<std::string> check_outputs(const TestedModel& tested, const Session& session,
                                     const std::vector<InputRequest>& more_shapes,
                                     const protocol::SavedOutputs& saved) {
  const measure::Criteria criteria(tested.source_graph(), nullptr, saved.providers,
                                   host::relevant_variables(os::own_environment()), tested.spec().tolerance);
  for (size_t run = 0; !saved.sets.empty() && run <= saved.sets.size(); ++run) {
    const size_t set = saved.sets[run % saved.sets.size()];
    const auto outputs = run_set(tested, session, more_shapes, set);
    if (!outputs) return std::unexpected(outputs.error());
    const auto changed = first_changed_output(tested, inputs_of_set(tested, more_shapes, set), *outputs,
                                              model::read_golden(folder_of_set(saved.folder, set)), criteria);
    if (!changed) continue;
    return fmt("it changes the output {} in run {} of {}{}", changed->name, run + 1, saved.sets.size() + 1,
               changed->largest_error > 0 && !changed->are_labels
                   ? fmt(", by {:.2g} with a tolerance of {:g}", changed->largest_error, changed->tolerance)
                   : "");
  }
  return "";
}

}  // namespace whereran::worker::inline outputs
