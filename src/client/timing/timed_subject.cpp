#include "client/timing/timed_subject.hpp"

#include "measure/statistics/statistics.hpp"

namespace whereran::client::inline timing {
namespace {

Strings loaded_ids(const Observations& seen) {
  Strings ids;
  for (const ProviderChoice& choice : loaded_providers(seen.attempts)) ids.push_back(choice.id);
  return ids;
}

void adopt_providers(const Observations& own, SessionEvidence& evidence) {
  if (loaded_ids(own) == loaded_ids(evidence.seen)) return;
  evidence.graph.reset();
  evidence.seen.attempts = own.attempts;
  evidence.seen.devices.reset();
  evidence.seen.comparison.reset();
  evidence.seen.timing = {.load_ms = own.timing.load_ms};
  evidence.seen.gaps.emplace_back("other providers loaded for the timed runs than for the check before them");
}

ColdStart median_start(const TimedSubject::Part& part) {
  std::vector<ColdStart> starts;
  for (const auto& [providers, start] : part.cold_starts) {
    if (providers == part.cold_starts.back().first) starts.push_back(start);
  }
  ColdStart median{.processes = static_cast<int>(starts.size())};
  for (const auto field :
       {&ColdStart::runtime_ms, &ColdStart::session_ms, &ColdStart::first_run_ms, &ColdStart::total_ms}) {
    std::vector<double> times;
    for (const ColdStart& start : starts) times.push_back(start.*field);
    median.*field = measure::percentile(times, 50);
  }
  return median;
}

}  // namespace

TimedSubject::TimedSubject(const Subject& subject, const std::vector<SessionEvidence>& checked,
                           const os::Context& context, std::function<void()> on_life)
    : context_(context), on_life_(std::move(on_life)) {
  for (const TimedModel& model : subject.models) {
    const SessionEvidence& session = checked.at(model.session);
    if (session.seen.timing.runs > 0 && !session.seen.run_failure) parts.push_back({model, &session});
  }
  if (parts.size() == subject.models.size()) pipeline = subject.pipeline;
}

void TimedSubject::start() {
  stop();
  if (failure_ || parts.empty()) return;
  process_ = std::make_unique<SessionProcess>(parts[0].checked->request, Loaded::AsApplication, context_, on_life_);
  for (size_t i = 0; i < parts.size(); ++i) {
    Part& part = parts[i];
    const auto reply = process_->ask({.action = protocol::Action::Load,
                                      .part = i,
                                      .request = part.checked->request,
                                      .more_shapes = part.model.more_shapes});
    if (!reply) return;
    part.loaded = *reply;
    part.seen = process_->observations();
    part.cold_starts.emplace_back(loaded_ids(part.seen), reply->cold_start);
  }
}

void TimedSubject::start_for_timing() {
  start();
  if (!is_alive()) return;
  process_->gpu_looks();
  for (Part& part : parts) part.bench = {.cold_start = median_start(part)};
}

void TimedSubject::describe() {
  for (size_t i = 0; is_alive() && i < parts.size(); ++i) {
    const auto reply = process_->ask({.action = protocol::Action::Describe, .part = i});
    if (!reply) break;
    Bench& bench = *parts[i].bench;
    std::tie(bench.arena, bench.peak_rss_bytes) = std::tie(reply->arena, reply->peak_rss_bytes);
    if (!reply->arena) bench.unavailable["arena"] = "this provider or runtime reports none";
    parts[i].devices = process_->observations().devices;
  }
}

void TimedSubject::stop() {
  if (process_) failure_ = process_->failure();
  process_.reset();
}

std::vector<SessionEvidence> TimedSubject::added_to(std::vector<SessionEvidence> sessions) const {
  for (const Part& part : parts) {
    if (!part.bench) continue;
    SessionEvidence& session = sessions.at(part.model.session);
    adopt_providers(part.seen, session);
    session.bench = part.bench;
    if (!part.devices) continue;
    const DeviceUse checked = std::exchange(session.seen.devices, part.devices).value_or(DeviceUse{});
    DeviceUse& use = *session.seen.devices;
    // Only a verbose session says which device OpenVINO chose by itself.
    if (use.openvino_device.empty()) use.openvino_device = checked.openvino_device;
    use.openvino_fell_back |= checked.openvino_fell_back;
  }
  const std::optional<Failure>& failure = process_ ? process_->failure() : failure_;
  if (!failure) return sessions;
  SessionEvidence& session = sessions.at(parts.at(failure->order.part).model.session);
  if (failure->ending) session.ending = *failure->ending;
  if (failure->ending) return sessions;
  if (failure->order.action == protocol::Action::Load) adopt_providers(failure->seen, session);
  std::tie(session.seen.load_error, session.seen.run_failure) =
      std::tie(failure->seen.load_error, failure->seen.run_failure);
  if (failure->seen.run_failure) session.seen.inputs = failure->seen.inputs;
  return sessions;
}

}  // namespace whereran::client::inline timing
