#include "runtime/orders.hpp"

#include <deque>
#include <iostream>

#include "catalog/messages.hpp"
#include "evidence/json.hpp"
#include "host/cpu_times.hpp"
#include "measure/load.hpp"
#include "runtime/channel.hpp"
#include "runtime/device_use.hpp"
#include "runtime/output_trials.hpp"
#include "runtime/resident.hpp"
#include "runtime/startup.hpp"
#include "util/clock.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

/// The first dimension, if every input that has two or more agrees on it.
uint64_t batch_size(const std::vector<Tensor>& inputs) {
  std::optional<int64_t> size;
  for (const Tensor& input : inputs) {
    if (input.dims.size() < 2) continue;
    if (size && size != input.dims[0]) return 1;
    size = input.dims[0];
  }
  return static_cast<uint64_t>(size.value_or(1));
}

/// Each set by the inputs whose shapes change.
std::vector<Feeding> describe_feedings(const std::deque<Inputs>& sets) {
  std::vector<Feeding> feedings;
  for (const Inputs& set : sets) {
    Strings parts;
    for (size_t i = 0; i < set.tensors.size(); ++i) {
      const Tensor& tensor = set.tensors[i];
      if (std::ranges::any_of(sets, [&](const Inputs& other) { return other.tensors.at(i).dims != tensor.dims; }))
        parts.push_back(fmt("{} {}", tensor.name, shape_text(tensor.dims)));
    }
    feedings.push_back({join(parts), batch_size(set.tensors)});
  }
  return feedings;
}

struct Part {
  Part(CheckRequest request, std::string scratch) : shop(std::move(request), std::move(scratch)) {}

  Workshop shop;
  std::optional<Session> session;
  std::deque<Inputs> inputs;
  std::deque<Feed> feeds;
  std::vector<bool> has_run;
  std::optional<ResidentRun> resident;
};

class Server {
 public:
  explicit Server(std::string scratch) : scratch_(std::move(scratch)) {}

  Reply obey(const Order& order) {
    switch (order.task) {
      case Task::Load: return load(order);
      case Task::Run: return run(parts_.at(order.part), order.burst, parts_.at(order.part).feeds.size());
      case Task::RunFirstShapes: return run(parts_.at(order.part), order.burst, 1);
      case Task::RunOnDevice: return run_on_device(parts_.at(order.part), order.burst);
      case Task::SaveOutputs:
      case Task::CheckOutputs: return try_outputs(parts_.at(order.part), order);
      case Task::Describe: break;
    }
    Part& part = parts_.at(order.part);
    if (!devices_) devices_ = observe_devices(part.shop, log_, engines_before_);
    part.shop.seen.devices = devices_;
    channel::send(part.shop.seen);
    return {.is_done = true,
            .arena = arena_of(part.shop.ort, *part.session),
            .peak_rss_bytes = own_peak_rss(),
            .cache_written = part.shop.cache_written()};
  }

 private:
  Reply load(const Order& order) {
    Part& part = parts_.emplace_back(order.request.value(), scratch_);
    Workshop& shop = part.shop;
    shop.is_quiet = true;
    std::optional<Created> created = start_as_application(shop);
    if (!created) return {};
    part.session = std::move(*created->session);
    shop.learn_inputs(*part.session);
    part.inputs.push_back(std::move(shop.inputs));
    for (const InputRequest& shapes : order.more_shapes)
      part.inputs.push_back(make_inputs(shop.source_graph(), shapes));
    for (const Inputs& inputs : part.inputs) part.feeds.emplace_back(shop.ort, inputs.tensors);
    part.has_run.resize(part.feeds.size());
    part.has_run[0] = true;  // In the check.
    if (parts_.size() == 1) engines_before_ = read_engine_times();

    channel::send_step(Step::Running);
    shop.ort.begin_capture(ORT_LOGGING_LEVEL_WARNING);
    const Stopwatch time;
    const auto outputs = part.session->run(part.feeds[0]);
    Reply reply{.is_done = true,
                .cold_start = {1, parts_.size() == 1 ? shop.ort.load_ms() : 0, shop.seen.timing.load_ms.value_or(0),
                               time.milliseconds()},
                .feedings = describe_feedings(part.inputs),
                .outputs = {part.session->output_names().begin(), part.session->output_names().end()}};
    for (const auto& lines : {created->log, shop.ort.end_capture()})
      log_.insert(log_.end(), lines.begin(), lines.end());
    if (!outputs) return fail(part, outputs.error(), 0);
    for (const Tensor& tensor : part.inputs[0].tensors) reply.copied_bytes += tensor.bytes.size();
    for (const Tensor& tensor : part.session->read(*outputs)) reply.copied_bytes += tensor.bytes.size();
    return reply;
  }

  static Reply try_outputs(Part& part, const Order& order) {
    if (order.task == Task::SaveOutputs) {
      const auto saved = save_outputs(part.shop, *part.session, order.more_shapes, order.saved.value().folder);
      return saved ? Reply{.is_done = true, .saved = *saved} : fail(part, saved.error(), 0);
    }
    const auto difference = check_outputs(part.shop, *part.session, order.more_shapes, order.saved.value());
    return difference ? Reply{.is_done = difference->empty(), .refusal = *difference}
                      : fail(part, difference.error(), 0);
  }

  static Reply fail(Part& part, const OrtError& error, size_t shape) {
    part.shop.seen.inputs = part.inputs[shape].used;
    part.shop.seen.run_failure = part.shop.describe_failure(error);
    // Inputs that have worked before are not to blame.
    if (part.has_run[shape]) part.shop.seen.run_failure->suspects.clear();
    channel::send(part.shop.seen);
    return {};
  }

  /// Returns the first error, with its shape.
  template <typename Run>
  std::expected<BurstResult, std::pair<OrtError, size_t>> time(const Burst& burst, size_t shapes, Run once) {
    std::pair<OrtError, size_t> failure;
    std::once_flag first;
    const auto call = [&](size_t shape) {
      const OrtResult<void> ran = once(shape);
      if (!ran) std::call_once(first, [&] { failure = {ran.error(), shape}; });
      return ran.has_value();
    };
    auto result = generator_.run(burst, shapes, call, [] { channel::send_step(Step::Running); });
    if (!result) return std::unexpected(failure);
    return std::move(*result);
  }

  Reply run(Part& part, const Burst& burst, size_t shapes) {
    auto runs = time(burst, shapes, [&](size_t shape) { return part.session->run_and_discard(part.feeds[shape]); });
    if (!runs) return fail(part, runs.error().first, runs.error().second);
    std::fill_n(part.has_run.begin(), std::min(shapes, runs->nanoseconds.size()), true);
    return {.is_done = true, .runs = std::move(*runs)};
  }

  Reply run_on_device(Part& part, const Burst& burst) {
    if (!part.resident) {
      auto bound = ResidentRun::bind(part.shop.ort, *part.session, part.feeds[0], part.shop.accelerators().at(0));
      if (!bound) return {.refusal = plain_message(bound.error().message)};
      part.resident = std::move(*bound);
    }
    auto runs = time(burst, 1, [&](size_t) { return part.resident->run(); });
    return runs ? Reply{.is_done = true, .runs = std::move(*runs)}
                : Reply{.refusal = plain_message(runs.error().first.message)};
  }

  std::string scratch_;
  std::deque<Part> parts_;
  LoadGenerator generator_;
  std::vector<LogLine> log_;
  EngineTimes engines_before_;
  std::optional<DeviceUse> devices_;
};

}  // namespace

void serve_orders(const std::string& scratch) {
  // Never destroyed, as nothing of ORT's is in a worker.
  Server& server = *new Server(scratch);
  for (std::string line; std::getline(std::cin, line);) channel::send(server.obey(deserialize<Order>(line)));
}

}  // namespace whereran
