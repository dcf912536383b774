#include "worker/outputs/side_runs.hpp"

#include "measure/outputs/criteria.hpp"
#include "protocol/channel.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr int kMostRunsOfASign = 4;
constexpr int kLeastRunsOfASign = 2;
constexpr double kMillisecondsOfASign = 20'000;

Strings inner_tensors(const model::Graph& graph, const Strings& wanted) {
  Strings names;
  for (const auto& name : wanted) {
    const model::Value* value = graph.find_value(name);
    if (value != nullptr && !value->is_model_output) names.push_back(name);
  }
  return names;
}

}  // namespace

std::optional<Tensors> run_once(const TestedModel& tested, const Session& session, const Tensors& inputs, Step step) {
  protocol::channel::send_step(step);
  const auto outputs = session.run(Feed(tested.ort(), inputs));
  return outputs ? std::optional(session.read(*outputs)) : std::nullopt;
}

std::optional<Tensors> read_out(const TestedModel& tested, Side side, const Tensors& inputs, const Strings& inner,
                                Step step) {
  protocol::channel::send_step(step);
  const model::Graph& graph = side == Side::Cpu ? tested.cpu_graph() : tested.graph();
  const std::string model = graph.bytes ? model::with_outputs(*graph.bytes, inner_tensors(graph, inner)) : "";
  const auto session =
      tested.create(side == Side::Cpu ? tested.cpu_skeleton(model) : tested.skeleton(tested.active(), model)).session;
  return session ? run_once(tested, *session, inputs, step) : std::nullopt;
}

void with_rounding_errors(const TestedModel& tested, const Strings& inner, const model::NoiseLevel& level,
                          const std::function<bool(const Session&, bool is_fresh)>& wants_more) {
  if (tested.format() != model::ModelFormat::Onnx) return;
  const model::Graph& graph = tested.cpu_graph();
  int runs = 0;
  // A value that lies at a threshold crosses it with one of the two signs.
  for (const model::NoiseSign sign : {model::NoiseSign::Plus, model::NoiseSign::Minus}) {
    protocol::channel::send_step(Step::RunningReference);
    const std::string model =
        model::with_outputs(model::with_rounding_noise(graph, level, sign), inner_tensors(graph, inner));
    SessionPlan plan = tested.cpu_skeleton(model);
    // What the CPU's own fusions change is rounding too, and a provider need not share it.
    plan.optimisation = ORT_DISABLE_ALL;
    const auto session = tested.create(plan).session;
    const os::Stopwatch time;
    for (int run = 0; session && run < kMostRunsOfASign; ++run) {
      if (run >= kLeastRunsOfASign && time.milliseconds() > kMillisecondsOfASign) break;
      protocol::channel::send_progress(fmt("run {} of at most {} with rounding errors", ++runs, 2 * kMostRunsOfASign));
      if (!wants_more(*session, run == 0)) return;
    }
  }
}

void run_with_rounding_errors(const TestedModel& tested, const Tensors& inputs, const Strings& inner,
                              model::Arithmetic imposed, const std::function<bool(const Tensors&)>& wants_more) {
  const auto level = [&](const model::Node& node, model::Arithmetic own) {
    const bool is_for_products = imposed == model::Arithmetic::Tf32 || imposed == model::Arithmetic::Int8;
    return std::max(measure::rounding_error(own),
                    is_for_products && !op::is_product(node.op) ? 0 : measure::rounding_error(imposed));
  };
  with_rounding_errors(tested, inner, level, [&](const Session& session, bool /*is_fresh*/) {
    const auto outputs = run_once(tested, session, inputs, Step::RunningReference);
    return !outputs || wants_more(*outputs);
  });
}

const model::Tensor* find_tensor(const Tensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &model::Tensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

}  // namespace whereran::worker::inline outputs
