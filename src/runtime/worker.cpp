#include "runtime/worker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "catalog/messages.hpp"
#include "catalog/providers.hpp"
#include "evidence/json.hpp"
#include "host/devices.hpp"
#include "host/libraries.hpp"
#include "host/own_process.hpp"
#include "measure/statistics.hpp"
#include "runtime/assigned.hpp"
#include "runtime/channel.hpp"
#include "runtime/device_use.hpp"
#include "runtime/orders.hpp"
#include "runtime/output_samples.hpp"
#include "runtime/predict.hpp"
#include "runtime/probes.hpp"
#include "runtime/reference.hpp"
#include "runtime/startup.hpp"
#include "runtime/timed_runs.hpp"
#include "util/file.hpp"
#include "util/process.hpp"

namespace whereran {
namespace {

constexpr RunBudget kWarmRuns{.least = 3, .most = 20, .milliseconds = 1000};
/// Above this, a model gets one warm run and one profiled run.
constexpr double kSlowRunMilliseconds = 2000;

std::optional<std::vector<Tensor>> run_application(Workshop& shop, const Session& session,
                                                   std::vector<Tensor>& first_outputs) {
  Observations& seen = shop.seen;
  if (!shop.inputs.impossible.empty()) {
    seen.run_failure = {
        .message = "whereran cannot make a sequence or a map", .attempted = false, .suspects = shop.inputs.impossible};
    return std::nullopt;
  }
  const Feed feed(shop.ort, shop.inputs.tensors);
  auto runs = run_timed(session, feed, {}, Step::Running);
  if (runs) {
    const double first = runs->milliseconds[0];
    seen.timing.first_run_ms = first;
    if (shop.request.is_for_gate) first_outputs = std::move(runs->outputs);
    channel::send(seen);
    RunBudget budget = kWarmRuns;
    if (first > kSlowRunMilliseconds) budget.least = 1;
    if (shop.request.runs) budget = {*shop.request.runs, *shop.request.runs};
    runs = run_timed(session, feed, budget, Step::Running);
  }
  if (!runs) {
    seen.run_failure = shop.describe_failure(runs.error());
    return std::nullopt;
  }
  seen.timing.runs = std::ssize(runs->milliseconds);
  seen.timing.p50_ms = percentile(runs->milliseconds, 50);
  seen.timing.p95_ms = percentile(runs->milliseconds, 95);
  return std::move(runs->outputs);
}

bool uses_accelerator(const std::optional<Survey>& survey) {
  return !survey || std::ranges::any_of(survey->log.counts, [](const auto& count) { return count.first != kCpu; });
}

/// An application can set what a worker cannot, so its own record outranks a session that is made again.
void prefer_own_record(Workshop& shop, std::optional<Survey>& survey) {
  const std::vector<Assignment>& assigned = shop.request.assigned;
  if (assigned.empty() ||
      (survey && survey->joined.placed.conflict.empty() && places_alike(survey->assignments, assigned)))
    return;
  shop.seen.gaps.clear();
  channel::send(shop.seen);
  survey = survey_assigned(shop);
}

/// Whether the providers that loaded in the application did so here.
bool has_same_providers(Workshop& shop) {
  if (shop.active().size() == shop.request.providers.size()) return true;
  shop.gap("a provider that loaded in the application does not load in a worker");
  if (!shop.request.assigned.empty()) survey_assigned(shop);
  return false;
}

void replay(Workshop& shop) {
  load_providers(shop);
  if (!has_same_providers(shop)) return;
  std::optional<Survey> survey;
  if (std::ranges::none_of(shop.active(), compiles, &ProviderChoice::id)) survey = survey_placement(shop, {}, 2);
  prefer_own_record(shop, survey);
  if (survey) probe_cpu_nodes(shop, *survey);
}

std::vector<Tensor> outputs_that_match(const Observations& seen, std::vector<Tensor> outputs) {
  if (!seen.comparison) return {};
  std::erase_if(outputs, [&](const Tensor& output) {
    const auto judged = std::ranges::find(seen.comparison->outputs, output.name, &OutputDifference::name);
    return judged == seen.comparison->outputs.end() || !judged->matches() || !judged->judged_by.empty();
  });
  return outputs;
}

void check(Workshop& shop, Job job) {
  Observations& seen = shop.seen;
  std::optional<Created> application = start_as_application(shop);
  if (!application || (job == Job::Inspect && !has_same_providers(shop))) return;
  shop.learn_inputs(*application->session);

  const bool has_accelerator = !shop.accelerators().empty();
  const EngineTimes before = read_engine_times();
  // OpenVINO may compile, and fall back to its CPU device, as late as in a run.
  shop.ort.begin_capture(ORT_LOGGING_LEVEL_WARNING);
  std::vector<Tensor> first_outputs;
  const auto outputs =
      job != Job::Placement ? run_application(shop, *application->session, first_outputs) : std::nullopt;
  for (LogLine& line : shop.ort.end_capture()) application->log.push_back(std::move(line));
  seen.cache_written = shop.cache_written();
  channel::send(seen);
  if (has_accelerator) seen.libraries_in_use = gpu_libraries_in(mapped_files());
  if (has_accelerator) seen.devices = observe_devices(shop, application->log, before);
  channel::send(seen);

  const bool is_another_model = shop.request.compare || shop.source;
  const bool compares = job == Job::Check && outputs && (has_accelerator || is_another_model);
  if (compares && !shop.has_test_model) prepare_reference(shop);
  // One session on the device at a time, so that a model that fits its device is never reported as too large for it.
  const FirstLook first{std::move(application->log), application->session->assignments()};
  application.reset();
  const int profiled_runs = seen.timing.p50_ms < kSlowRunMilliseconds ? 2 : 1;
  std::optional<Survey> survey = survey_placement(shop, first, outputs ? profiled_runs : 0);

  if (shop.has_test_model) return;
  prefer_own_record(shop, survey);
  if (seen.run_failure && seen.run_failure->attempted) {
    seen.run_failure->fails_on_cpu = has_accelerator && uses_accelerator(survey) ? fails_on_cpu(shop) : true;
    channel::send(seen);
  }
  if (outputs && shop.request.is_for_gate) {
    seen.samples = sample_outputs(shop, first_outputs, *outputs, survey ? &survey->joined.graph : nullptr);
    channel::send(seen);
  }
  if (compares && (uses_accelerator(survey) || is_another_model)) {
    compare_with_reference(shop, *outputs, survey ? &survey->joined.graph : nullptr);
  }
  if (survey) probe_cpu_nodes(shop, *survey, outputs_that_match(seen, outputs.value_or(std::vector<Tensor>{})));
}

void try_loading(Workshop& shop) {
  for (const auto& path : shop.request.libraries_to_try) {
    if (loader_picks(path)) shop.seen.libraries_loaded.push_back(path);
  }
  channel::send(shop.seen);
  start_as_application(shop);
}

void look_at_devices(const CheckRequest& request) {
  channel::send_step(Step::Diagnosing);
  DeviceFacts facts{.nodes = try_device_nodes()};
  channel::send(facts);
  // cuDNN ends the process if one of its parts is missing, so it comes after the driver.
  for (const auto& library : request.libraries_to_try) {
    if (is_driver_library(base_name(library))) {
      facts.cuda = {.library = library};
      channel::send(facts);
      facts.cuda = ask_cuda(library);
      channel::send(facts);
      if (facts.cuda->status != 0) facts.nvml_status = ask_nvml();
    } else {
      facts.cudnn = ask_cudnn(library);
    }
    channel::send(facts);
  }
}

}  // namespace

void run_worker(const std::string& scratch, Job job) {
  const Descriptor output(
      open((scratch + std::string(kWorkerOutput)).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600));
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  fcntl(kMessageDescriptor, F_SETFD, FD_CLOEXEC);
  // It outlives the try block, because releasing a session may hang.
  std::optional<Workshop> shop;
  try {
    const auto request = deserialize<CheckRequest>(read_text(scratch + std::string(kRequestFile)).value_or(""));
    switch (job) {
      case Job::Check:
      case Job::Inspect:
      case Job::Placement: check(shop.emplace(request, scratch), job); break;
      case Job::Load: try_loading(shop.emplace(request, scratch)); break;
      case Job::Assigned: survey_assigned(shop.emplace(request, scratch)); break;
      case Job::Predict: predict(shop.emplace(request, scratch)); break;
      case Job::Replay: replay(shop.emplace(request, scratch)); break;
      case Job::Serve: serve_orders(scratch); break;
      case Job::Devices: look_at_devices(request); break;
    }
    channel::send_step(Step::Finished);
  } catch (const InputError& error) {
    channel::send(error);
  } catch (const std::exception& error) {
    std::ignore = write_all(STDERR_FILENO, std::string(error.what()) + "\n");
    _exit(1);
  }
  _exit(0);
}

}  // namespace whereran
