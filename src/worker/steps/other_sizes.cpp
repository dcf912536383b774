#include "worker/steps/other_sizes.hpp"

#include <set>

#include "model/inputs/shapes.hpp"

namespace whereran::worker::inline steps {

std::optional<TestedModel> at_sizes_that_run(const TestedModel& tested, const Session& on_cpu,
                                             const std::function<void()>& on_try) {
  constexpr double kLongestSearchMilliseconds = 20'000;
  const auto shapes_of = [](const model::Inputs& inputs) {
    std::vector<Dims> shapes;
    for (const InputUsed& input : inputs.used) shapes.push_back(input.dims);
    return shapes;
  };
  if (std::ranges::none_of(tested.inputs().used, &std::string::empty, &InputUsed::file) &&
      tested.inputs().used.size() == tested.source_graph().inputs.size())
    return std::nullopt;
  std::set<std::vector<Dims>> tried{shapes_of(tested.inputs())};
  const os::Stopwatch time;
  InputRequest request = tested.spec().inputs;
  while (++request.size_choice < model::size_choices() && time.milliseconds() < kLongestSearchMilliseconds) {
    on_try();
    try {
      TestedModel other = tested.with_request(request);
      if (tried.insert(shapes_of(other.inputs())).second && on_cpu.run(Feed(tested.ort(), other.inputs().tensors)))
        return other;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): these sizes are too large.
    }
  }
  return std::nullopt;
}

}  // namespace whereran::worker::inline steps
