#include "worker/outputs/recorded_runs.hpp"

#include "os/file.hpp"
#include "protocol/channel.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline outputs {
namespace {

bool has_difference(const Compared& compared) {
  return compared.comparison && std::ranges::any_of(compared.comparison->outputs, &OutputDifference::differs);
}

struct RepeatedRun {
  TestedModel tested;
  /// Nothing if the run failed.
  std::optional<Tensors> outputs;
};

/// Leaves no session behind, so that a comparison has the memory.
std::vector<RepeatedRun> repeat_runs(const TestedModel& tested, const Strings& sets) {
  protocol::channel::send_step(Step::RunningReference);
  const auto session = tested.create(tested.own_file(tested.active())).session;
  std::vector<RepeatedRun> runs;
  for (const std::string& set : sets) {
    InputRequest inputs = tested.spec().inputs;
    inputs.files = {set};
    const TestedModel other = tested.with_request(inputs);
    runs.push_back(
        {other, session ? run_once(other, *session, other.inputs().tensors, Step::RunningReference) : std::nullopt});
  }
  return runs;
}

}  // namespace

Compared compare_other_runs(const TestedModel& tested, Compared first, const CompareRequest& request,
                            const model::Graph* final_graph) {
  if (request.more_golden.empty() || !first.comparison || first.comparison->outputs.empty() || has_difference(first))
    return first;
  for (size_t i = 0; const RepeatedRun& run : repeat_runs(tested, request.more_golden)) {
    CompareRequest own = request;
    own.golden = request.more_golden[i++];
    own.save_folder.clear();
    // The user gets the sounds and pictures of the first run only.
    own.media_folder = tested.fresh_path("-media");
    Compared other = first;
    if (run.outputs) {
      other = compare_with_reference(run.tested, *run.outputs, {own, final_graph, {}, [](const Compared&) {}, ""});
    } else {
      other.comparison->outputs = {{.name = first.comparison->outputs[0].name, .is_missing = true}};
    }
    first.comparison->also_with.push_back(os::base_name(own.golden));
    if (!has_difference(other)) continue;
    for (OutputDifference& output : other.comparison->outputs)
      output.name = fmt("{} (with {})", output.name, os::base_name(own.golden));
    for (OutputMetrics& metrics : other.comparison->metrics) metrics.files.clear();
    return other;
  }
  return first;
}

}  // namespace whereran::worker::inline outputs
