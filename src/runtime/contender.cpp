#include "runtime/contender.hpp"

#include "measure/statistics.hpp"

namespace whereran {
namespace {

Strings loaded_providers(const Observations& seen) {
  Strings ids;
  for (const ProviderAttempt& attempt : seen.attempts) {
    if (attempt.outcome == Load::Loaded) ids.push_back(attempt.choice.id);
  }
  return ids;
}

void adopt_providers(const Observations& own, SessionEvidence& evidence) {
  if (loaded_providers(own) == loaded_providers(evidence.seen)) return;
  evidence.graph.reset();
  evidence.seen.attempts = own.attempts;
  evidence.seen.devices.reset();
  evidence.seen.comparison.reset();
  evidence.seen.timing = {.load_ms = own.timing.load_ms};
  evidence.seen.gaps.emplace_back("other providers loaded for the timed runs than for the check before them");
}

ColdStart median_start(const Contender::Part& part) {
  std::vector<ColdStart> starts;
  for (auto [providers, start] : part.cold_starts) {
    start.total_ms = start.runtime_ms + start.session_ms + start.first_run_ms;
    if (providers == part.cold_starts.back().first) starts.push_back(start);
  }
  ColdStart median{.processes = static_cast<int>(starts.size())};
  for (const auto field :
       {&ColdStart::runtime_ms, &ColdStart::session_ms, &ColdStart::first_run_ms, &ColdStart::total_ms}) {
    std::vector<double> times;
    for (const ColdStart& start : starts) times.push_back(start.*field);
    median.*field = percentile(times, 50);
  }
  return median;
}

}  // namespace

Contender::Contender(const Subject& subject, Evidence& evidence, std::function<void()> on_life)
    : on_life_(std::move(on_life)) {
  for (const Entrant& entrant : subject.entrants) {
    SessionEvidence& session = evidence.sessions.at(entrant.session);
    if (session.seen.timing.runs > 0 && !session.seen.run_failure) parts.push_back({entrant, &session});
  }
  if (subject.pipeline && parts.size() == subject.entrants.size()) pipeline = &evidence.pipelines.at(*subject.pipeline);
  has_failed_ = parts.empty();
}

void Contender::start() {
  stop();
  if (has_failed_) return;
  runner_ = std::make_unique<Runner>(parts[0].evidence->request, on_life_);
  for (size_t i = 0; i < parts.size(); ++i) {
    Part& part = parts[i];
    const auto reply = ask(
        {.task = Task::Load, .part = i, .request = part.evidence->request, .more_shapes = part.entrant.more_shapes});
    if (!reply) return;
    part.feedings = reply->feedings;
    part.copied_bytes = reply->copied_bytes;
    part.seen = runner_->observations();
    part.cold_starts.emplace_back(loaded_providers(part.seen), reply->cold_start);
  }
}

void Contender::stop() {
  recorder_.reset();
  runner_.reset();
}

void Contender::enter() {
  start();
  if (!is_alive()) return;
  recorder_ = std::make_unique<GpuRecorder>(runner_->pid());
  for (Part& part : parts) {
    adopt_providers(part.seen, *part.evidence);
    part.evidence->bench = {.cold_start = median_start(part)};
  }
}

std::optional<Reply> Contender::ask(Task task, size_t part, const Burst& burst) {
  return ask({.task = task, .part = part, .burst = burst});
}

std::optional<Reply> Contender::ask(const Order& order) {
  if (!is_alive()) return std::nullopt;
  auto reply = runner_->ask(order);
  if (reply && (reply->is_done || order.task == Task::RunOnDevice)) return reply;
  has_failed_ = true;
  SessionEvidence& evidence = *parts[order.part].evidence;
  if (!reply) {
    evidence.ending = runner_->ending();
    return std::nullopt;
  }
  const Observations own = runner_->observations();
  if (order.task == Task::Load) adopt_providers(own, evidence);
  evidence.seen.load_error = own.load_error;
  evidence.seen.run_failure = own.run_failure;
  if (own.run_failure) evidence.seen.inputs = own.inputs;
  return std::nullopt;
}

void Contender::describe() {
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto reply = ask(Task::Describe, i);
    if (!reply) break;
    SessionEvidence& evidence = *parts[i].evidence;
    evidence.bench->arena = reply->arena;
    evidence.bench->peak_rss_bytes = reply->peak_rss_bytes;
    if (!reply->arena) evidence.bench->unavailable["arena"] = "this provider or runtime reports none";
    DeviceUse devices = runner_->observations().devices.value();
    // Only a verbose session says which device OpenVINO chose by itself.
    if (devices.openvino_device.empty() && evidence.seen.devices)
      devices.openvino_device = evidence.seen.devices->openvino_device;
    if (evidence.seen.devices) devices.openvino_fell_back |= evidence.seen.devices->openvino_fell_back;
    evidence.seen.devices = std::move(devices);
  }
}

}  // namespace whereran
