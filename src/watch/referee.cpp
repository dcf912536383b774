#include "watch/referee.hpp"

#include <ranges>

#include "host/application.hpp"
#include "rules/findings.hpp"
#include "rules/judge.hpp"
#include "util/clock.hpp"
#include "watch/unwatched.hpp"

namespace whereran {
namespace {

/// A job that ends sooner is told everything once, in its report, and runs with no review beside it.
constexpr uint64_t kQuietAtFirst = 1'000'000'000;
/// Between two judgements of an entry that is not urgent.
constexpr uint64_t kPause = 2'000'000'000;
/// Between two looks at the application as a whole.
constexpr uint64_t kLookInterval = 1'000'000'000;
/// An application that has loaded nothing new for this long has started, so what it has not loaded is news.
constexpr uint64_t kStartUp = 10'000'000'000;
constexpr double kGraceMilliseconds = 3000;

}  // namespace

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
  try {
    judge_until_end();
  } catch (const std::exception&) {
    // As when memory has run out. Nothing more would be judged.
    const std::scoped_lock lock(scene_.mutex);
    add_few(scene_.losses, "whereran failed as it judged a session");
    must_stop_ = settings_.policy.is_strict;
  }
  if (must_stop_) stop_application();
}

void Referee::judge_until_end() {
  std::unique_lock lock(scene_.mutex);
  for (uint64_t looked_at = protocol::now(); !scene_.has_ended && !must_stop_;) {
    release_held();
    make_room();
    if (protocol::now() - looked_at > kLookInterval) {
      lock.unlock();
      look_at_application();
      lock.lock();
      looked_at = protocol::now();
      continue;
    }
    const std::optional<uint16_t> entry = next_due();
    if (!entry) {
      scene_.changed.wait_for(lock, std::chrono::milliseconds(200));
      continue;
    }
    const size_t group = scene_.ledger.entries[*entry].group;
    const Depth most = depth_allowed();
    if (!scene_.ledger.groups[group].is_identified) last_load_ = protocol::now();
    lock.unlock();
    reviewer_.settle(group, most);
    const Report report = judge_entry(*entry);
    const bool is_early = protocol::now() - scene_.start < kQuietAtFirst;
    if (!is_early && !must_stop_) tell_news(group, report);
    lock.lock();
    scene_.ledger.entries[*entry].is_stale |= is_early;
  }
}

void Referee::make_room() {
  Ledger& ledger = scene_.ledger;
  for (size_t index = Ledger::kLastingGroups; settings_.policy.is_strict && index < ledger.groups.size(); ++index) {
    const Ledger::Group& group = ledger.groups[index];
    const auto has_passed = [&](uint16_t entry) {
      return !ledger.entries[entry].is_urgent && judged_.contains(entry) && judged_[entry].status == Status::Passed;
    };
    if (group.is_vacant() || ledger.is_open(group) || !std::ranges::all_of(group.entries, has_passed)) continue;
    listed_.note(group.match, group.sighting.session.request.model, group.first_run_end.has_value());
    for (const uint16_t entry : group.entries) judged_.erase(entry);
    told_of_.erase(index);
    scene_.catch_up();
    ledger.vacate(index, scene_.timeline);
  }
}

void Referee::describe_coverage(WatchEvidence& watch) {
  const Ledger& ledger = scene_.ledger;
  for (const Ledger::Group& group : ledger.groups) {
    const SessionEvidence& session = group.sighting.session;
    if (group.is_identified && session.seen.timing.load_ms)
      listed_.note(group.match, session.request.model, group.first_run_end.has_value());
    for (const auto& [id, library] : session.request.runtime.plugins) add_unique(watch.plugins, id);
  }
  listed_.describe(watch);
  watch.runtimes = scene_.runtimes;
  watch.blind_spots = scene_.blind_spots();
  watch.losses = scene_.all_losses();
  watch.asked_for_accelerator = ledger.asked_for_accelerator;
  watch.omitted_sessions = ledger.omitted_sessions;
}

void Referee::look_at_application() {
  std::unique_lock lock(scene_.mutex);
  const size_t groups = scene_.ledger.groups.size();
  const std::set<pid_t> watched = scene_.watched;
  lock.unlock();
  // A compiler may finish long after the run that started it.
  for (size_t group = 0; group < groups; ++group) reviewer_.look_at_engine(group);
  const Strings unwatched = find_unwatched(scene_.application, watched);
  Report news = present();
  lock.lock();
  for (const auto& program : unwatched)
    add_few(scene_.losses, fmt("{} has loaded ONNX Runtime, and was started without whereran's hook", program));
  WatchEvidence watch{.application = {.command = settings_.command}};
  describe_coverage(watch);
  std::erase_if(news.findings, [](const Finding& finding) { return finding.sessions.empty(); });
  const auto is_load = [](const protocol::Event& event) { return event.activity == protocol::Activity::Load; };
  const bool has_started =
      protocol::now() - last_load_ > kStartUp && std::ranges::none_of(scene_.timeline.open(), is_load);
  coverage_ = coverage_findings(watch, settings_.machine, news);
  news = {.command = Command::Watch, .findings = coverage_, .policy = settings_.policy};
  if (scene_.has_ended) return;
  lock.unlock();
  apply_allowances(news);
  const auto stops = [](const Finding& finding) { return finding.severity == Severity::Error && !finding.allowed; };
  must_stop_ = std::ranges::any_of(news.findings, stops);
  std::erase_if(news.findings, [&](const Finding& finding) {
    return finding.allowed || (!has_started && finding.code != Code::Unobserved) ||
           !told_.insert(fmt("{} {}", finding.code, name_of(finding.severity))).second;
  });
  if (!must_stop_ && !news.findings.empty()) settings_.on_news(news);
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

Report Referee::judge_entry(uint16_t number) {
  std::unique_lock lock(scene_.mutex);
  scene_.catch_up();
  Ledger::Entry& entry = scene_.ledger.entries[number];
  Evidence evidence{.machine = settings_.machine, .sessions = {scene_.ledger.evidence(number, scene_.timeline)}};
  // What changes from here on makes it due again. Those who wait for it are released only after this judgement.
  entry.is_stale = false;
  entry.is_urgent = !scene_.ledger.groups[entry.group].is_placed;
  judged_at_[number] = protocol::now();
  scene_.being_judged = number;
  lock.unlock();
  Report report = judge(std::move(evidence), settings_.policy);
  must_stop_ = must_stop(report);
  report.evidence = {};
  report.sessions[0].nodes.clear();
  lock.lock();
  if (!must_stop_) scene_.being_judged.reset();
  return judged_[number] = report;
}

void Referee::tell_news(size_t group, Report report) {
  const SessionReport& session = report.sessions[0];
  // A finding's figures may change, so it is told once for each group. One that groups share is told once in all.
  std::erase_if(report.findings, [&](const Finding& finding) {
    if (finding.severity == Severity::Note || finding.allowed) return true;
    const bool is_new_here =
        told_of_[group].insert(fmt("{} {}", finding.code, finding.severity == Severity::Error)).second;
    return !is_new_here ||
           (!told_.insert(finding.message).second && !finding.caused_by && finding.code != Code::CpuNodes);
  });
  const bool is_final = session.timing.runs > 0 || !report.findings.empty();
  const bool is_new = is_final && told_of_[group].emplace(name_of(session.verdict)).second;
  std::unique_lock lock(scene_.mutex);
  const bool has_ended = scene_.has_ended;
  lock.unlock();
  if ((is_new || !report.findings.empty()) && !has_ended) settings_.on_news(report);
}

void Referee::conclude(Depth most) {
  for (size_t group = 0; group < scene_.ledger.groups.size(); ++group) {
    if (!scene_.ledger.groups[group].is_vacant()) reviewer_.settle(group, most);
  }
}

Report Referee::present() const {
  const std::scoped_lock lock(scene_.mutex);
  scene_.catch_up();
  Report all{.command = Command::Watch, .policy = settings_.policy};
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
  all.findings.insert(all.findings.end(), coverage_.begin(), coverage_.end());
  all.application = {.time = scene_.ledger.inference(scene_.timeline)};
  apply_allowances(all);
  return all;
}

}  // namespace whereran
