#include "watch/live_judge.hpp"

#include "rules/judge.hpp"
#include "rules/session/findings.hpp"
#include "rules/watch/findings.hpp"
#include "watch/unwatched.hpp"

namespace whereran::watch {

void LiveJudge::run() {
  constexpr double kLookMilliseconds = 1000;
  constexpr double kGraceMilliseconds = 3000;
  try {
    for (os::Stopwatch since_look; !must_stop_ && !state_.ask(&WatchState::has_ended);) {
      const auto due = state_.ask(&WatchState::next_due, listed_);
      if (since_look.milliseconds() > kLookMilliseconds) {
        look_at_application();
        since_look = {};
      } else if (due) {
        judge_entry(*due);
      } else {
        state_.wait_for_news();
      }
    }
  } catch (const std::exception&) {
    // As when memory has run out. Nothing more would be judged.
    state_.ask(&WatchState::note_loss, "whereran failed as it judged a session");
    must_stop_ = settings_.policy.is_strict;
  }
  if (must_stop_) os::kill_family_after(state_.ask(&WatchState::stop_application), kGraceMilliseconds);
}

void LiveJudge::judge_entry(const WatchState::Due& due) {
  // Its place may have been another group's.
  if (!state_.ask(&WatchState::progress_of, due.group).is_identified) told_of_.erase(due.group);
  reviewer_.settle(due.group, due.most);
  rules::Report report =
      rules::judge({.machine = settings_.machine, .sessions = {state_.ask(&WatchState::begin_judgement, due.entry)}},
                   settings_.policy);
  must_stop_ = rules::must_stop(report);
  report.evidence = {};
  report.sessions[0].nodes.clear();
  if (state_.ask(&WatchState::end_judgement, due.entry, report, must_stop_)) tell_news(due.group, std::move(report));
}

void LiveJudge::look_at_application() {
  // A compiler may finish long after the run that started it.
  for (const size_t group : state_.ask(&WatchState::groups)) reviewer_.look_at_build(group);
  for (const auto& program : find_unwatched(application_, state_.ask(&WatchState::watched_processes)))
    state_.ask(&WatchState::note_loss,
               fmt("{} has loaded ONNX Runtime, and was started without whereran's hook", program));
  rules::Report news = state_.ask(&WatchState::present);
  std::erase_if(news.findings, [](const rules::Finding& finding) { return finding.sessions.empty(); });
  WatchEvidence watch{.application = {.command = settings_.command}};
  state_.ask(&WatchState::describe_coverage, listed_, watch);
  news = {.command = Command::Watch,
          .findings = rules::coverage_findings(watch, settings_.machine, news),
          .policy = settings_.policy};
  state_.ask(&WatchState::note_coverage, news.findings);
  if (state_.ask(&WatchState::has_ended)) return;
  const bool has_started = state_.ask(&WatchState::has_started);
  rules::apply_allowances(news);
  const auto stops = [](const rules::Finding& finding) {
    return finding.severity == rules::Severity::Error && !finding.allowed;
  };
  must_stop_ = std::ranges::any_of(news.findings, stops);
  std::erase_if(news.findings, [&](const rules::Finding& finding) {
    return finding.allowed || (!has_started && finding.code != Code::Unobserved) ||
           !told_.insert(fmt("{} {}", finding.code, name_of(finding.severity))).second;
  });
  if (!must_stop_ && !news.findings.empty()) settings_.on_news(news);
}

void LiveJudge::tell_news(size_t group, rules::Report report) {
  const rules::SessionReport& session = report.sessions[0];
  // A finding's figures may change, so it is told once for each group. One that groups share is told once in all.
  std::erase_if(report.findings, [&](const rules::Finding& finding) {
    if (finding.severity == rules::Severity::Note || finding.allowed) return true;
    const bool is_new_here =
        told_of_[group].insert(fmt("{} {}", finding.code, finding.severity == rules::Severity::Error)).second;
    return !is_new_here ||
           (!told_.insert(finding.message).second && !finding.caused_by && finding.code != Code::CpuNodes);
  });
  const bool is_final = session.timing.runs > 0 || !report.findings.empty();
  const bool is_new = is_final && told_of_[group].emplace(name_of(session.verdict)).second;
  if (is_new || !report.findings.empty()) settings_.on_news(report);
}

void LiveJudge::conclude(protocol::Depth most) {
  for (const size_t group : state_.ask(&WatchState::groups)) reviewer_.settle(group, most);
}

}  // namespace whereran::watch
