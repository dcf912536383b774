#include "watch/referee.hpp"

#include <ranges>

#include "host/application.hpp"
#include "rules/judge.hpp"
#include "rules/placement.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "watch/engines.hpp"

namespace whereran {
namespace {

/// A job that ends sooner is told everything once, in its report, and runs with no review beside it.
constexpr uint64_t kQuietAtFirst = 1'000'000'000;
/// Between two judgements of an entry that is not urgent.
constexpr uint64_t kPause = 2'000'000'000;
constexpr double kGraceMilliseconds = 3000;

bool lacks_reasons(const SessionEvidence& session, const SessionReport& report) {
  return report.placement != Placement::Full && !Lineup(session).cpu_comes_first();
}

}  // namespace

SessionEvidence review_with_files(Review review, const Ledger::Files& files, const Surroundings& surroundings,
                                  const std::string& scratch, const std::function<bool()>& should_stop) {
  const ScratchFolder copies(scratch);
  review.model_file = files.model ? files.model->path_or_copy(copies.path()) : files.model_copy;
  // A model in memory names the folder of its weights, and a review looks for them beside its copy.
  const Options& config = review.session.request.session_config;
  const auto weights = config.find("session.model_external_initializers_file_folder_path");
  if (!files.model_copy.empty() && weights != config.end()) {
    const std::string folder =
        weights->second.starts_with('/') ? weights->second : surroundings.folder + "/" + weights->second;
    for (const auto& path : find_paths(folder, "*"))
      std::ignore = symlink(path.c_str(), (copies.path() + "/" + base_name(path)).c_str());
    review.model_file = copies.path() + "/.whereran-model";
    std::ignore = symlink(files.model_copy.c_str(), review.model_file.c_str());
  }
  const bool needs_runtime = !Lineup(review.session).accelerators.empty() || may_need_devices(review.session);
  for (const auto& library : files.runtime) {
    if (!needs_runtime && !library->is_in_place()) break;
    const std::string path = library->path_or_copy(copies.path());
    if (&library == files.runtime.data()) review.runtime_file = path;
  }
  return review_session(review, surroundings, scratch, should_stop);
}

std::optional<uint16_t> Referee::next_due() {
  const uint64_t now = protocol::now();
  if (!settings_.policy.is_strict && now - scene_.start < kQuietAtFirst) return std::nullopt;
  const auto& entries = scene_.ledger.entries;
  const auto urgent = std::ranges::find_if(entries, &Ledger::Entry::is_urgent);
  if (urgent != entries.end()) return static_cast<uint16_t>(urgent - entries.begin());
  for (size_t number = 0; number < entries.size(); ++number) {
    const auto entry = static_cast<uint16_t>(number);
    if (entries[entry].is_stale && now - judged_at_[entry] > kPause) return entry;
  }
  return std::nullopt;
}

// Under --strict, a session that has not run is not serving, and its first result waits for this review.
Depth Referee::depth_allowed() const {
  const bool is_strict = settings_.policy.is_strict;
  const auto may_be_serving = [&](const Ledger::Entry& entry) {
    return entry.devices && entry.is_open() && (!is_strict || entry.has_run);
  };
  if (std::ranges::any_of(scene_.ledger.entries, may_be_serving)) return Depth::Aside;
  return is_strict ? Depth::Reasons : Depth::Trials;
}

void Referee::run() {
  std::unique_lock lock(scene_.mutex);
  for (uint64_t looked_at = protocol::now(); !scene_.has_ended;) {
    release_held();
    const std::optional<uint16_t> entry = next_due();
    if (!entry && protocol::now() - looked_at > kPause) {
      // A compiler may finish long after the run that started it.
      const size_t groups = scene_.ledger.groups.size();
      lock.unlock();
      for (size_t group = 0; group < groups; ++group) look_at_engine(group);
      lock.lock();
      looked_at = protocol::now();
      continue;
    }
    if (!entry) {
      scene_.changed.wait_for(lock, std::chrono::milliseconds(200));
      continue;
    }
    const size_t group = scene_.ledger.entries[*entry].group;
    const Depth most = depth_allowed();
    lock.unlock();
    settle(group, most);
    const Report report = judge_entry(*entry);
    if (settings_.policy.is_strict && report.status == Status::Failed) return stop_application();
    const bool is_early = protocol::now() - scene_.start < kQuietAtFirst;
    if (!is_early) tell_news(group, report);
    lock.lock();
    scene_.ledger.entries[*entry].is_stale |= is_early;
  }
}

void Referee::release_held() {
  std::erase_if(scene_.held, [&](Scene::Held& held) {
    if (!scene_.is_stopping && scene_.ledger.entries[held.reply.subject].is_urgent) return false;
    if (scene_.is_stopping) held.reply.order = protocol::Order::Stop;
    std::ignore = held.socket.send(&held.reply, sizeof(held.reply));
    return true;
  });
}

// A process that is held ends itself. The others go first, so that none starts another in its place.
void Referee::stop_application() {
  std::vector<pid_t> family;
  {
    const std::scoped_lock lock(scene_.mutex);
    if (!scene_.has_ended) family = freeze_family_of({scene_.application});
    scene_.is_stopping = !scene_.has_ended;
    for (const pid_t pid : family) {
      if (std::ranges::none_of(scene_.held, [&](const auto& held) { return std::cmp_equal(held.reply.process, pid); }))
        kill(pid, SIGTERM);
    }
    for (const pid_t pid : family) kill(pid, SIGCONT);
    release_held();
  }
  for (const Stopwatch waited; !family.empty() && waited.milliseconds() < kGraceMilliseconds; usleep(2000)) {
    family = family_of(std::move(family));
    std::erase_if(family, std::not_fn(is_alive));
  }
  for (const pid_t pid : freeze_family_of(family)) kill(pid, SIGKILL);
}

void Referee::look_at_engine(size_t index) {
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
  std::optional<EngineEvidence> engine = group.sighting.session.engine;
  const bool is_first = !std::exchange(group.has_looked_for_engine, true);
  if (is_first) {
    const auto [sighting, files] = std::pair(group.sighting, group.files);
    lock.unlock();
    engine = find_engine(sighting, files);
    lock.lock();
  }
  if (!engine) return;
  // Sessions may share a cache, and each fills it as it starts.
  std::optional<int64_t> serving_since = group.first_run_end;
  const auto cache_of = [](const Ledger::Group& own) {
    return cache_folder_of(own.sighting.session.request.providers);
  };
  for (const Ledger::Group& other : scene_.ledger.groups) {
    if (serving_since && cache_of(other) == cache_of(group))
      serving_since = other.first_run_end ? std::max(serving_since, other.first_run_end) : std::nullopt;
  }
  lock.unlock();
  const bool has_news = note_writes(*engine, scene_.start_since_1970, serving_since);
  lock.lock();
  group.sighting.session.engine = std::move(engine);
  for (const uint16_t entry : group.entries) scene_.ledger.entries[entry].is_stale |= has_news;
}

void Referee::settle(size_t index, Depth most) {
  look_at_engine(index);
  std::unique_lock lock(scene_.mutex);
  const Ledger::Group& group = scene_.ledger.groups[index];
  const auto look = [&] {
    SessionEvidence session = scene_.ledger.evidence(group.entries[0], scene_.timeline);
    lock.unlock();
    const SessionReport report = judge({.machine = settings_.machine, .sessions = {session}}, {}).sessions[0];
    lock.lock();
    return std::pair(std::move(session), report);
  };
  const auto reviewed = [&](Depth depth) {
    lock.unlock();
    review(index, depth);
    lock.lock();
  };
  const bool may_replay = most >= Depth::Reasons && group.depth < Depth::Reasons;
  if (group.is_reviewed && group.depth >= most) return;
  auto [session, report] = look();
  // A review that keeps off the device is wasted where the record already shows that reasons are needed.
  const bool is_settled = report.placement != Placement::Unknown || session.request.assigned.empty();
  if (!group.is_reviewed && !(may_replay && is_settled && lacks_reasons(session, report))) {
    reviewed(std::min(most, Depth::Trials));
    if (may_replay) std::tie(session, report) = look();
  }
  if (may_replay && lacks_reasons(session, report)) {
    reviewed(Depth::Reasons);
  } else if (most >= Depth::Trials && group.depth < Depth::Trials && may_need_devices(session)) {
    reviewed(Depth::Trials);
  }
}

void Referee::review(size_t index, Depth depth) {
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
  SessionEvidence& kept = group.sighting.session;
  scene_.catch_up();
  Review review{scene_.ledger.evidence(group.entries[0], scene_.timeline), depth};
  review.session.request.timeout_seconds = settings_.timeout_seconds;
  const bool keeps_graph = group.depth >= Depth::Reasons;
  group.is_reviewed = true;
  group.depth = std::max(group.depth, depth);
  if (group.sighting.is_foreign) {
    if (group.sighting.needs_model() || may_need_devices(kept))
      kept.seen.gaps = {"its process belongs to another user, so whereran did not open its files: run it as that user"};
    return;
  }
  const Ledger::Files files = group.files;
  const Surroundings surroundings = group.sighting.surroundings;
  lock.unlock();
  SessionEvidence found = review.session;
  try {
    found = review_with_files(review, files, surroundings, settings_.scratch, settings_.should_stop);
  } catch (const InputError& error) {
    found.seen.gaps = {error.what()};
  }
  lock.lock();
  if (!keeps_graph) kept.graph = std::move(found.graph);
  if (!keeps_graph) kept.seen.gaps = std::move(found.seen.gaps);
  kept.setup = std::move(found.setup);
  kept.seen.attempts = std::move(found.seen.attempts);
  kept.watched->usable = std::move(found.watched->usable);
  for (const uint16_t entry : group.entries) scene_.ledger.entries[entry].is_stale = true;
}

Report Referee::judge_entry(uint16_t number) {
  std::unique_lock lock(scene_.mutex);
  scene_.catch_up();
  Ledger::Entry& entry = scene_.ledger.entries[number];
  Evidence evidence{.machine = settings_.machine, .sessions = {scene_.ledger.evidence(number, scene_.timeline)}};
  // What changes from here on makes it due again. Those who wait for it are released only after this judgement.
  entry.is_stale = false;
  entry.is_urgent = !scene_.ledger.groups[entry.group].is_reviewed;
  judged_at_[number] = protocol::now();
  scene_.being_judged = number;
  lock.unlock();
  Report report = judge(std::move(evidence), settings_.policy);
  report.evidence = {};
  report.sessions[0].nodes.clear();
  lock.lock();
  if (report.status != Status::Failed || !settings_.policy.is_strict) scene_.being_judged.reset();
  return judged_[number] = report;
}

void Referee::tell_news(size_t group, Report report) {
  const SessionReport& session = report.sessions[0];
  // A finding's figures may change, so it is told once for each group. One that groups share is told once in all.
  std::erase_if(report.findings, [&](const Finding& finding) {
    if (finding.severity == Severity::Note || finding.allowed) return true;
    const bool is_new_here =
        told_.insert(fmt("{} {} {}", group, finding.code, finding.severity == Severity::Error)).second;
    return !is_new_here || (!told_.insert(finding.message).second && !finding.caused_by && finding.code != "cpu-nodes");
  });
  const bool is_final = session.timing.runs > 0 || !report.findings.empty();
  const bool is_new = is_final && told_.insert(fmt("{} {}", group, name_of(session.verdict))).second;
  std::unique_lock lock(scene_.mutex);
  const bool has_ended = scene_.has_ended;
  lock.unlock();
  if ((is_new || !report.findings.empty()) && !has_ended) settings_.on_news(report);
}

void Referee::conclude(Depth most) {
  for (size_t group = 0; group < scene_.ledger.groups.size(); ++group) settle(group, most);
}

Report Referee::present() const {
  const std::scoped_lock lock(scene_.mutex);
  scene_.catch_up();
  Report all{.command = "watch", .policy = settings_.policy};
  std::set<std::string> covered;
  for (const auto& [entry, report] : judged_) {
    if (scene_.ledger.entries[entry].is_open()) covered.insert(report.sessions[0].model);
  }
  for (const auto& [entry, report] : judged_ | std::views::reverse) {
    if (!scene_.ledger.entries[entry].is_open() && !covered.insert(report.sessions[0].model).second) continue;
    for (Finding finding : report.findings) {
      finding.sessions = {all.sessions.size()};
      all.findings.push_back(std::move(finding));
    }
    all.sessions.push_back(report.sessions[0]);
  }
  all.application = {.time = scene_.ledger.inference(scene_.timeline)};
  apply_allowances(all);
  return all;
}

}  // namespace whereran
