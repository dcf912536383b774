#include "client/collect.hpp"
#include "rules/judge.hpp"
#include "watch/state/state.hpp"

namespace whereran::watch::inline state {
namespace {

/// A job that ends sooner is told everything once, in its report, and runs with no review beside it.
constexpr uint64_t kQuietAtFirst = 1'000'000'000;
/// Between two judgements of an entry that is not urgent.
constexpr uint64_t kPause = 2'000'000'000;
/// How long a session on the CPU may wait unused for the accelerated one that takes its place.
constexpr uint64_t kBetweenLoads = 2'000'000'000;
constexpr uint64_t kStartUp = 10'000'000'000;
constexpr uint64_t kLongestImport = 120'000'000'000;

}  // namespace

std::optional<WatchState::Due> WatchState::next_due(ListedModels& listed) {
  release_held();
  make_room(listed);
  const uint64_t now = hook::now();
  if (is_loading()) last_load_activity_ = now;
  if (now - last_load_activity_ > kBetweenLoads) sessions_.note_loading_is_over();
  if (!policy_.is_strict && now - start_ < kQuietAtFirst) return std::nullopt;
  const auto& entries = sessions_.entries;
  auto number = static_cast<uint16_t>(std::ranges::find_if(entries, &SessionTable::Entry::is_urgent) - entries.begin());
  for (uint16_t entry = 0; entry < entries.size() && number == entries.size(); ++entry) {
    if (entries[entry].is_stale && now - judged_at_[entry] > kPause) number = entry;
  }
  if (number == entries.size()) return std::nullopt;
  if (!sessions_.groups[entries[number].group].is_identified) last_load_ = now;
  return Due{number, entries[number].group, depth_allowed()};
}

// Under --strict, a session that has not run is not serving, and its first result waits for this review.
protocol::Depth WatchState::depth_allowed() const {
  const bool is_strict = policy_.is_strict;
  const auto may_be_serving = [&](const SessionTable::Entry& entry) {
    return entry.devices && entry.is_open() && (!is_strict || entry.has_run);
  };
  if (std::ranges::any_of(sessions_.entries, may_be_serving)) return protocol::Depth::Aside;
  return is_strict ? protocol::Depth::Reasons : protocol::Depth::Trials;
}

void WatchState::make_room(ListedModels& listed) {
  for (size_t index = SessionTable::kLastingGroups; policy_.is_strict && index < sessions_.groups.size(); ++index) {
    const SessionTable::Group& group = sessions_.groups[index];
    const auto has_passed = [&](uint16_t entry) {
      return !sessions_.entries[entry].is_urgent && judged_.contains(entry) && judged_[entry].status == Status::Passed;
    };
    if (group.is_vacant() || sessions_.is_open(group) || !std::ranges::all_of(group.entries, has_passed)) continue;
    listed.note(group.match, group.observed.session.request.model, group.first_run_end.has_value());
    for (const uint16_t entry : group.entries) judged_.erase(entry);
    read_ring();
    sessions_.vacate(index, timeline_);
  }
}

void WatchState::release_held() {
  std::erase_if(held_, [&](Held& held) {
    if (!is_stopping_ && sessions_.entries[held.reply.subject].is_urgent) return false;
    if (is_stopping_) held.reply.order = hook::Order::Stop;
    std::ignore = held.socket.send(&held.reply, sizeof(held.reply));
    return true;
  });
}

SessionEvidence WatchState::begin_judgement(uint16_t number) {
  read_ring();
  SessionTable::Entry& entry = sessions_.entries[number];
  // What changes from here on makes it due again. Those who wait for it are released only after this judgement.
  entry.is_stale = false;
  entry.is_urgent = !sessions_.groups[entry.group].is_placed;
  judged_at_[number] = hook::now();
  being_judged_ = number;
  return sessions_.evidence(number, timeline_);
}

bool WatchState::end_judgement(uint16_t number, rules::Report report, bool must_stop) {
  judged_[number] = std::move(report);
  if (!must_stop) being_judged_.reset();
  const bool is_early = hook::now() - start_ < kQuietAtFirst;
  sessions_.entries[number].is_stale |= is_early;
  return !is_early && !must_stop && !has_ended_;
}

void WatchState::describe_coverage(ListedModels& listed, WatchEvidence& watch) const {
  for (const SessionTable::Group& group : sessions_.groups) {
    const SessionEvidence& session = group.observed.session;
    if (group.is_identified && session.seen.timing.load_ms && (group.first_run_end || group.observed.has_accelerator()))
      listed.note(group.match, session.request.model, group.first_run_end.has_value());
    for (const auto& [id, library] : session.request.runtime.plugins) add_unique(watch.plugins, id);
  }
  listed.describe(watch);
  watch.runtimes = runtimes_;
  watch.blind_spots = blind_spots_;
  watch.uses_adapter = uses_adapter_;
  if (std::ranges::any_of(importing_, [](const auto& began) { return hook::now() - began.second > kLongestImport; }))
    watch.blind_spots.emplace_back("a Python began to import ONNX Runtime, and the hook has not started in it");
  watch.losses = losses_;
  if (ring_.lost_sessions() > 0)
    watch.losses.emplace_back("a process made a session that it could not tell whereran of");
  watch.lost_spans = ring_.lost_spans() + timeline_.lost_spans();
  watch.asked_for_accelerator = sessions_.asked_for_accelerator;
  watch.omitted_sessions = sessions_.omitted_sessions;
}

bool WatchState::is_loading() const {
  return std::ranges::contains(timeline_.open(), hook::Activity::Load, &hook::Event::activity);
}

bool WatchState::has_started() const { return hook::now() - last_load_ > kStartUp && !is_loading(); }

rules::Report WatchState::present() {
  read_ring();
  rules::Report all{.command = Command::Watch, .policy = policy_};
  std::set<std::string> covered;
  for (const auto& [entry, report] : judged_) {
    if (sessions_.entries[entry].is_open()) covered.insert(report.sessions[0].model);
  }
  for (const auto& [entry, report] : judged_ | std::views::reverse) {
    if (!sessions_.entries[entry].is_open() && !covered.insert(report.sessions[0].model).second) continue;
    for (rules::Finding finding : report.findings) {
      finding.sessions = {all.sessions.size()};
      all.findings.push_back(std::move(finding));
    }
    all.sessions.push_back(report.sessions[0]);
  }
  all.findings.insert(all.findings.end(), coverage_.begin(), coverage_.end());
  all.application = {.time = sessions_.inference(timeline_)};
  rules::apply_allowances(all);
  return all;
}

// A process that is held ends itself. The others go first, so that none starts another in its place.
std::vector<int> WatchState::stop_application() {
  is_stopping_ = !has_ended_;
  std::vector<int> held;
  for (const Held& own : held_) held.push_back(static_cast<int>(own.reply.process));
  const std::vector<int> family = has_ended_ ? std::vector<int>() : os::ask_family_to_end(application_, held);
  release_held();
  return family;
}

}  // namespace whereran::watch::inline state
