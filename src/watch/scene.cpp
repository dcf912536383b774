#include "watch/scene.hpp"

#include "host/application.hpp"

namespace whereran {

using protocol::Activity;

Scene::Scene(const std::string& trace_path) : timeline(start) {
  if (trace_path.empty()) return;
  trace.emplace(trace_path);
  timeline = Timeline(start, [this](const Timeline::Span& span) { trace->add(span, name_of_span(span.event), start); });
}

std::string Scene::name_of_stage(uint16_t subject) const {
  return subject < stage_names.size() ? stage_names[subject] : "(other stages)";
}

std::string Scene::name_of_span(const protocol::Event& event) const {
  if (event.activity == Activity::Stage) return name_of_stage(event.subject);
  if (event.activity == Activity::Load) return "loading";
  if (event.activity == Activity::Wait || event.subject >= ledger.entries.size()) return "whereran";
  return ledger.groups[ledger.entries[event.subject].group].sighting.session.request.model;
}

void Scene::bury_the_dead() {
  std::set<uint32_t> dead;
  for (const protocol::Event& event : timeline.open()) dead.insert(event.process);
  std::erase_if(dead, [](uint32_t process) { return is_alive(static_cast<pid_t>(process)); });
  // The main process's end is noted apart.
  dead.erase(static_cast<uint32_t>(application));
  // They may have ended their spans just before they died.
  catch_up();
  for (const uint32_t process : dead) timeline.end_process(process, protocol::now());
}

std::vector<TimePart> Scene::time_parts() const {
  const auto part = [&](Spent on, uint64_t nanoseconds) {
    TimePart made{.on = on, .ms = nanoseconds / 1e6};
    add_slices(timeline.slices(on), made);
    return made;
  };
  std::vector<TimePart> parts{part(Spent::StartUp, timeline.start_up()), part(Spent::Loading, timeline.loading())};
  for (TimePart& model : ledger.inference(timeline)) parts.push_back(std::move(model));
  for (const auto& [subject, stage] : timeline.stages()) {
    parts.push_back({.on = Spent::Stage, .name = name_of_stage(subject), .ms = stage.wall / 1e6, .count = stage.count});
    add_slices(stage.slices, parts.back());
  }
  parts.push_back(part(Spent::Held, timeline.held()));
  parts.push_back(part(Spent::Other, timeline.other()));
  return parts;
}

Strings Scene::blind_spots() const {
  constexpr uint64_t kLongestImport = 120'000'000'000;
  Strings spots = hook_errors;
  if (std::ranges::any_of(importing, [](const auto& began) { return protocol::now() - began.second > kLongestImport; }))
    spots.emplace_back("a Python began to import ONNX Runtime, and the hook has not started in it");
  return spots;
}

Strings Scene::all_losses() const {
  Strings all = losses;
  if (ring.lost_sessions() > 0) all.emplace_back("a process made a session that it could not tell whereran of");
  return all;
}

void Scene::forget_ended_processes() {
  ledger.forget_ended_processes();
  std::erase_if(watched, std::not_fn(is_alive));
  std::erase_if(importing, [](const auto& began) { return !is_alive(began.first); });
}

void add_few(Strings& texts, const std::string& text) {
  constexpr size_t kMostTexts = 8;
  if (texts.size() < kMostTexts) add_unique(texts, text);
}

}  // namespace whereran
