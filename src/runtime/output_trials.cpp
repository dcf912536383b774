#include "runtime/output_trials.hpp"

#include "model/data_set.hpp"
#include "runtime/channel.hpp"
#include "runtime/reference.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

using Tensors = std::vector<Tensor>;

constexpr size_t kValueSets = 3;

/// A given tensor is rotated, which keeps its values valid. One of a few values, or a list of integers, is more likely
/// a setting or a shape, and stays.
Tensors inputs_of_set(const Workshop& shop, const std::vector<InputRequest>& more_shapes, size_t set) {
  constexpr uint64_t kFewValues = 4;
  if (set >= kValueSets) return make_inputs(shop.source_graph(), more_shapes.at(set - kValueSets)).tensors;
  InputRequest request = shop.request.inputs;
  request.seed += set;
  Inputs inputs = make_inputs(shop.source_graph(), request);
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    Tensor& tensor = inputs.tensors[i];
    if (inputs.used[i].file.empty() || !is_numeric(tensor.type) || tensor.size() <= kFewValues ||
        (!is_floating(tensor.type) && tensor.dims.size() < 2))
      continue;
    const uint64_t steps = set == 0 ? 0 : (set * tensor.size() / 7) + set;
    std::ranges::rotate(tensor.bytes, tensor.bytes.begin() + static_cast<ptrdiff_t>(byte_count(tensor.type, steps)));
  }
  return std::move(inputs.tensors);
}

OrtResult<Tensors> run_set(const Workshop& shop, const Session& session, const std::vector<InputRequest>& more_shapes,
                           size_t set) {
  channel::send_step(Step::Running);
  const Tensors inputs = inputs_of_set(shop, more_shapes, set);
  return session.run(Feed(shop.ort, inputs)).transform([&](const auto& outputs) { return session.read(outputs); });
}

std::string folder_of_set(const std::string& folder, size_t set) { return fmt("{}/{}", folder, set); }

}  // namespace

OrtResult<SavedOutputs> save_outputs(const Workshop& shop, const Session& session,
                                     const std::vector<InputRequest>& more_shapes, const std::string& folder) {
  const Tolerance tolerance = tolerance_for(shop, nullptr);
  const auto first = run_set(shop, session, more_shapes, 0);
  const auto again = first.and_then([&](const auto&) { return run_set(shop, session, more_shapes, 0); });
  if (!again) return std::unexpected(again.error());
  SavedOutputs saved{.folder = folder, .tolerance = tolerance.relative};
  const auto agrees = [&](const Tensors& outputs, size_t i) {
    return !is_comparable((*first)[i]) || compare_tensors(outputs[i], (*first)[i], tolerance).matches();
  };
  bool is_random = false;
  for (size_t i = 0; i < first->size(); ++i) is_random |= !agrees(*again, i);
  for (size_t set = 0; set < kValueSets + more_shapes.size(); ++set) {
    auto outputs = set == 0 ? first : run_set(shop, session, more_shapes, set);
    if (!outputs && set >= kValueSets) return std::unexpected(outputs.error());
    if (!outputs) continue;
    Tensors kept;
    for (size_t i = 0; i < outputs->size(); ++i) {
      // In a random model, integers can agree by chance.
      if (!is_comparable((*first)[i]) || !agrees(*again, i) || (is_random && !is_floating((*first)[i].type))) continue;
      saved.follow_inputs |= set < kValueSets && !agrees(*outputs, i);
      kept.push_back(std::move((*outputs)[i]));
    }
    if (kept.empty()) break;
    write_data_set(folder_of_set(folder, set), {}, kept);
    saved.sets.push_back(set);
  }
  return saved;
}

OrtResult<std::string> check_outputs(const Workshop& shop, const Session& session,
                                     const std::vector<InputRequest>& more_shapes, const SavedOutputs& saved) {
  Tolerance tolerance = tolerance_for(shop, nullptr);
  tolerance.relative = saved.tolerance;
  for (size_t run = 0; !saved.sets.empty() && run <= saved.sets.size(); ++run) {
    const size_t set = saved.sets[run % saved.sets.size()];
    const auto outputs = run_set(shop, session, more_shapes, set);
    if (!outputs) return std::unexpected(outputs.error());
    for (const Tensor& wanted : read_golden(folder_of_set(saved.folder, set))) {
      const auto got = std::ranges::find(*outputs, wanted.name, &Tensor::name);
      const OutputDifference difference = compare_tensors(got == outputs->end() ? Tensor{} : *got, wanted, tolerance);
      if (difference.matches()) continue;
      return fmt("it changes the output {} in run {} of {}{}", wanted.name, run + 1, saved.sets.size() + 1,
                 difference.largest_error > 0
                     ? fmt(", by {:.2g} with a tolerance of {:g}", difference.largest_error, tolerance.relative)
                     : "");
    }
  }
  return "";
}

}  // namespace whereran
