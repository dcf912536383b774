#include "watch/state/state.hpp"

#include "os/dynamic_library.hpp"

namespace whereran::watch::inline state {

using hook::Activity;

WatchState::WatchState(rules::Policy policy, const std::string& trace_path, bool keeps_every_model,
                       std::function<void()> on_news)
    : policy_(std::move(policy)), on_news_(std::move(on_news)) {
  sessions_.keeps_every_model = keeps_every_model;
  if (trace_path.empty()) return;
  trace_.emplace(trace_path);
  timeline_ =
      Timeline(start_, [this](const Timeline::Span& span) { trace_->add(span, name_of_span(span.event), start_); });
}

std::chrono::milliseconds WatchState::keep_up() {
  constexpr double kSpanEndingMilliseconds = 100;
  constexpr double kPruningMilliseconds = 1000;
  const bool is_busy = !has_ended_ && read_ring() > hook::Ring::kSize / 64;
  if (!has_ended_ && since_spans_ended_.milliseconds() > kSpanEndingMilliseconds) end_spans_of_the_dead();
  if (!has_ended_ && since_pruning_.milliseconds() > kPruningMilliseconds) forget_ended_processes();
  return std::chrono::milliseconds(is_busy ? 5 : 20);
}

uint64_t WatchState::read_ring() {
  const uint64_t events = ring_.drain(timeline_);
  if (events > 0) sessions_.settle_begun_runs(timeline_);
  return events;
}

std::string WatchState::name_of_stage(uint16_t subject) const {
  return subject < stage_names_.size() ? stage_names_[subject] : "(other stages)";
}

std::string WatchState::name_of_span(const hook::Event& event) const {
  if (event.activity == Activity::Stage) return name_of_stage(event.subject);
  if (event.activity == Activity::Load) return "loading";
  if (event.activity == Activity::Wait || event.subject >= sessions_.entries.size()) return "whereran";
  return sessions_.groups[sessions_.entries[event.subject].group].observed.session.request.model;
}

void WatchState::end_spans_of_the_dead() {
  since_spans_ended_ = {};
  std::set<uint32_t> dead;
  for (const hook::Event& event : timeline_.open()) dead.insert(event.process);
  std::erase_if(dead, [](uint32_t process) { return os::is_alive(static_cast<int>(process)); });
  // The main process's end is noted apart.
  dead.erase(static_cast<uint32_t>(application_));
  // They may have ended their spans just before they died.
  read_ring();
  for (const uint32_t process : dead) timeline_.end_process(process, hook::now());
}

void WatchState::forget_ended_processes() {
  since_pruning_ = {};
  sessions_.forget_ended_processes();
  std::erase_if(watched_, std::not_fn(os::is_alive));
  std::erase_if(importing_, [](const auto& began) { return !os::is_alive(began.first); });
}

std::vector<TimePart> WatchState::time_parts() const {
  const auto part = [&](Spent on, uint64_t nanoseconds) {
    TimePart made{.on = on, .ms = nanoseconds / 1e6};
    add_slices(timeline_.slices(on), made);
    return made;
  };
  std::vector<TimePart> parts{part(Spent::StartUp, timeline_.start_up()), part(Spent::Loading, timeline_.loading())};
  for (TimePart& model : sessions_.inference(timeline_)) parts.push_back(std::move(model));
  for (const auto& [subject, stage] : timeline_.stages()) {
    parts.push_back({.on = Spent::Stage, .name = name_of_stage(subject), .ms = stage.wall / 1e6, .count = stage.count});
    std::tie(parts.back().total_ms, parts.back().model_ms) = std::pair(stage.total / 1e6, stage.in_models / 1e6);
    add_slices(stage.slices, parts.back());
  }
  parts.push_back(part(Spent::Held, timeline_.held()));
  parts.push_back(part(Spent::Other, timeline_.other()));
  return parts;
}

std::vector<int> WatchState::note_gpus(std::vector<GpuLoad> loads) {
  gpus_.add(std::move(loads));
  return sessions_.processes();
}

void WatchState::note_crash(WatchEvidence& watch) const {
  for (const hook::Event& event : timeline_.open()) {
    const bool is_in_ort = event.activity != Activity::Stage && event.activity != Activity::Wait;
    if (!is_in_ort || !std::cmp_equal(event.process, application_)) continue;
    watch.crashed_in = event.activity == Activity::Load ? Spent::Loading : Spent::Inference;
    watch.crashed_beside = event.thread != event.process || event.activity == Activity::AsyncRun;
    if (!watch.crashed_beside) return;
  }
}

void WatchState::note_end(os::Exit exit, WatchEvidence& watch) {
  const uint64_t end = hook::now();
  read_ring();
  if (exit.is_crash()) note_crash(watch);
  while (!timeline_.open().empty()) timeline_.end_process(timeline_.open()[0].process, end);
  timeline_.advance(end);
  watch.application = {.was_stopped = is_stopping_,
                       .wall_ms = timeline_.wall() / 1e6,
                       .time = time_parts(),
                       .slice_ms = timeline_.slice() / 1e6,
                       .gpus = gpus_.histories()};
  if (exit.is_signal) {
    watch.application.signal = os::signal_text(exit.number);
  } else {
    watch.application.exit_status = exit.number;
  }
  has_ended_ = true;
  on_news_();
}

bool WatchState::close() {
  forget_ended_processes();
  sessions_.flush_failures();
  return !sessions_.processes().empty();
}

std::vector<SessionEvidence> WatchState::final_sessions() const {
  std::vector<SessionEvidence> all;
  for (size_t entry = 0; entry < sessions_.entries.size(); ++entry) {
    if (sessions_.entries[entry].is_vacant) continue;
    const SessionEvidence session = sessions_.evidence(static_cast<uint16_t>(entry), timeline_);
    all.emplace_back(session).record.assigned.clear();
    for (const SessionEvidence& other : sessions_.groups[sessions_.entries[entry].group].other_predictions) {
      client::take_prediction(other, all.emplace_back(session));
      if (session.graph && all.back().graph) all.back().graph->has_guessed_sizes = session.graph->has_guessed_sizes;
    }
  }
  return all;
}

}  // namespace whereran::watch::inline state
