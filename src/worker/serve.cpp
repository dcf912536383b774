#include "worker/serve.hpp"

#include <deque>
#include <iostream>

#include "catalog/ort_messages.hpp"
#include "evidence/json/json.hpp"
#include "host/cpu_times.hpp"
#include "measure/statistics/series.hpp"
#include "protocol/channel.hpp"
#include "util/units.hpp"
#include "worker/generation/loop.hpp"
#include "worker/observer.hpp"
#include "worker/ort/binding.hpp"
#include "worker/outputs/trials.hpp"
#include "worker/questions/answers.hpp"
#include "worker/steps/device_use.hpp"

namespace whereran::worker {
namespace {

/// The first dimension, if every input that has two or more agrees on it.
uint64_t batch_size(const std::vector<model::Tensor>& inputs) {
  std::optional<int64_t> size;
  for (const model::Tensor& input : inputs) {
    if (input.dims.size() < 2) continue;
    if (size && size != input.dims[0]) return 1;
    size = input.dims[0];
  }
  return static_cast<uint64_t>(size.value_or(1));
}

/// Each set by the inputs whose shapes change.
std::vector<measure::ShapeSet> describe_shape_sets(const std::vector<TestedModel>& sets) {
  std::vector<measure::ShapeSet> shape_sets;
  for (const TestedModel& set : sets) {
    Strings parts;
    for (size_t i = 0; i < set.inputs().tensors.size(); ++i) {
      const model::Tensor& tensor = set.inputs().tensors[i];
      if (std::ranges::any_of(
              sets, [&](const TestedModel& other) { return other.inputs().tensors.at(i).dims != tensor.dims; }))
        parts.push_back(fmt("{} {}", tensor.name, shape_text(tensor.dims)));
    }
    shape_sets.push_back({join(parts), batch_size(set.inputs().tensors)});
  }
  return shape_sets;
}

struct Part {
  explicit Part(const TestedModel& model) : observer(model) {}
  [[nodiscard]] const TestedModel& tested() const { return observer.tested(); }

  Observer observer;
  std::optional<Session> session;
  /// The model with each set of shapes.
  std::vector<TestedModel> sets;
  std::deque<Feed> feeds;
  std::vector<bool> has_run;
  std::optional<ResidentRun> resident;
};

class Server {
 public:
  explicit Server(std::string scratch) : scratch_(std::move(scratch)) {}

  protocol::Reply obey(const protocol::Order& order) {
    switch (order.action) {
      case protocol::Action::Load: return load(order);
      case protocol::Action::Run: return run(parts_.at(order.part), order.burst, parts_.at(order.part).feeds.size());
      case protocol::Action::RunFirstShapes: return run(parts_.at(order.part), order.burst, 1);
      case protocol::Action::RunOnDevice: return run_on_device(parts_.at(order.part), order.burst);
      case protocol::Action::SaveOutputs:
      case protocol::Action::CheckOutputs: return try_outputs(parts_.at(order.part), order);
      case protocol::Action::Answer:
        if (order.request) answerer_.emplace(*order.request, order.question.value().plan, scratch_);
        return {.is_done = true, .answer = answerer_.value().answer(order.question.value())};
      case protocol::Action::Generate: return generate_once(order.generation.value(), CachePlace::Host);
      case protocol::Action::GenerateOnDevice: return generate_once(order.generation.value(), CachePlace::Device);
      case protocol::Action::Describe: break;
    }
    Part& part = parts_.at(order.part);
    if (!devices_) devices_ = observe_devices(part.tested(), log_, gpu_times_before_);
    part.observer.note([&](Observations& seen) { seen.devices = devices_; });
    return {.is_done = true,
            .arena = arena_of(part.tested().ort(), *part.session),
            .peak_rss_bytes = host::own_peak_rss(),
            .cache_written = part.tested().cache_written()};
  }

 private:
  protocol::Reply load(const protocol::Order& order) {
    Part& part = parts_.emplace_back(TestedModel(order.request.value(), scratch_, Use::Timed));
    std::optional<Created> created = part.observer.start_as_application(order.save_optimised_to);
    if (!created) return {};
    part.session = std::move(*created->session);
    const TestedModel& tested = part.tested();
    part.sets = {tested};
    for (const InputRequest& shapes : order.more_shapes)
      part.sets.push_back(tested.with_inputs(model::make_inputs(tested.source_graph(), shapes)));
    for (const TestedModel& set : part.sets) part.feeds.emplace_back(tested.ort(), set.inputs().tensors);
    part.has_run.resize(part.feeds.size());
    part.has_run[0] = true;  // In the check.
    if (parts_.size() == 1) gpu_times_before_ = host::read_gpu_times();

    protocol::channel::send_step(Step::Running);
    tested.ort().begin_capture(ORT_LOGGING_LEVEL_WARNING);
    const os::Stopwatch time;
    const auto outputs = part.session->run(part.feeds[0]);
    protocol::Reply reply{.is_done = true,
                          .cold_start = {1, parts_.size() == 1 ? tested.ort().load_ms() : 0,
                                         part.observer.seen().timing.load_ms.value_or(0), time.milliseconds()},
                          .shape_sets = describe_shape_sets(part.sets),
                          .outputs = {part.session->output_names().begin(), part.session->output_names().end()}};
    reply.cold_start.total_ms =
        reply.cold_start.runtime_ms + reply.cold_start.session_ms + reply.cold_start.first_run_ms;
    for (const auto& lines : {created->log, tested.ort().end_capture()})
      log_.insert(log_.end(), lines.begin(), lines.end());
    if (!outputs) return fail(part, outputs.error(), 0);
    for (const model::Tensor& tensor : tested.inputs().tensors) reply.copied_bytes += tensor.bytes.size();
    for (const model::Tensor& tensor : part.session->read(*outputs)) reply.copied_bytes += tensor.bytes.size();
    return reply;
  }

  protocol::Reply generate_once(const protocol::GenerationOrder& order, CachePlace place) {
    std::vector<LoadedPart> loaded;
    for (const size_t part : order.parts) loaded.push_back({parts_.at(part).tested(), *parts_.at(part).session});
    auto generated = generate(loaded, order, place);
    if (generated) return {.is_done = true, .generated = std::move(*generated)};
    const auto& [index, error, tokens] = generated.error();
    if (place == CachePlace::Device) return {.refusal = plain_message(error.message)};
    protocol::Reply reply = fail(parts_.at(order.parts.at(index)), error, 0, tokens);
    reply.failed_part = order.parts.at(index);
    return reply;
  }

  static protocol::Reply try_outputs(Part& part, const protocol::Order& order) {
    if (order.action == protocol::Action::SaveOutputs) {
      const auto saved = save_outputs(part.tested(), *part.session, order.more_shapes, order.saved.value().folder);
      return saved ? protocol::Reply{.is_done = true, .saved = *saved} : fail(part, saved.error(), 0);
    }
    const auto difference = check_outputs(part.tested(), *part.session, order.more_shapes, order.saved.value());
    return difference ? protocol::Reply{.is_done = difference->empty(), .refusal = *difference}
                      : fail(part, difference.error(), 0);
  }

  static protocol::Reply fail(Part& part, const OrtError& error, size_t shape,
                              std::optional<int64_t> after_tokens = std::nullopt) {
    part.observer.note([&](Observations& seen) {
      seen.inputs = part.sets[shape].inputs().used;
      seen.run_failure = part.sets[shape].describe_failure(error);
      seen.run_failure->after_tokens = after_tokens;
      // Inputs that have worked before are not to blame.
      if (part.has_run[shape]) seen.run_failure->suspects.clear();
    });
    return {};
  }

  /// Returns the first error, with its shape.
  template <typename Run>
  std::expected<measure::BurstResult, std::pair<OrtError, size_t>> time(const measure::Burst& burst, size_t shapes,
                                                                        Run once) {
    std::pair<OrtError, size_t> failure;
    std::once_flag first;
    const auto call = [&](size_t shape) {
      const OrtResult<void> ran = once(shape);
      if (!ran) std::call_once(first, [&] { failure = {ran.error(), shape}; });
      return ran.has_value();
    };
    auto result = generator_.run(burst, shapes, call, [] { protocol::channel::send_step(Step::Running); });
    if (!result) return std::unexpected(failure);
    return std::move(*result);
  }

  protocol::Reply run(Part& part, const measure::Burst& burst, size_t shapes) {
    auto runs = time(burst, shapes, [&](size_t shape) { return part.session->run_and_discard(part.feeds[shape]); });
    if (!runs) return fail(part, runs.error().first, runs.error().second);
    std::fill_n(part.has_run.begin(), std::min(shapes, runs->nanoseconds.size()), true);
    return {.is_done = true, .runs = std::move(*runs)};
  }

  protocol::Reply run_on_device(Part& part, const measure::Burst& burst) {
    if (!part.resident) {
      auto bound =
          ResidentRun::bind(part.tested().ort(), *part.session, part.feeds[0], part.tested().accelerators().at(0));
      if (!bound) return {.refusal = plain_message(bound.error().message)};
      part.resident = std::move(*bound);
    }
    auto runs = time(burst, 1, [&](size_t) { return part.resident->run(); });
    return runs ? protocol::Reply{.is_done = true, .runs = std::move(*runs)}
                : protocol::Reply{.refusal = plain_message(runs.error().first.message)};
  }

  std::string scratch_;
  std::deque<Part> parts_;
  std::optional<Answerer> answerer_;
  measure::LoadGenerator generator_;
  std::vector<LogLine> log_;
  host::GpuTimes gpu_times_before_;
  std::optional<DeviceUse> devices_;
};

}  // namespace

void serve_orders(const std::string& scratch) {
  // Never destroyed, as nothing of ORT's is in a worker.
  Server& server = *new Server(scratch);
  for (std::string line; std::getline(std::cin, line);)
    protocol::channel::send(server.obey(deserialize<protocol::Order>(line)));
}

}  // namespace whereran::worker
