#include "watch/group_reviewer.hpp"

#include "client/collect.hpp"
#include "rules/judge.hpp"
#include "rules/nodes/placement.hpp"
#include "watch/review_files.hpp"
#include "watch/sessions/engines.hpp"

namespace whereran::watch {
namespace {

bool lacks_reasons(const SessionEvidence& session, const rules::SessionReport& report) {
  return report.placement != rules::Placement::Full && !rules::ProviderOrder(session).cpu_comes_first();
}

}  // namespace

void GroupReviewer::identify(size_t group) {
  std::optional<ListedModels::Match> match;
  WeightFiles weights;
  if (!listed_.empty()) {
    const auto [observed, files] = state_.ask(&WatchState::files_of, group);
    weights = {observed, files.model.get()};
    match = listed_.identify(observed, files.model.get(), weights);
  }
  state_.ask(&WatchState::note_identity, group, match, weights, listed_);
}

void GroupReviewer::look_at_build(size_t group) {
  auto look = state_.ask(&WatchState::begin_build_look, group);
  if (!look) return;
  const os::FilesAs user(look->user);
  if (look->first) look->engine = find_engine(look->first->observed, look->first->files);
  if (!look->engine) return;
  const bool has_news = note_writes(*look->engine, look->start, look->serving_since);
  state_.ask(&WatchState::note_build, group, *look->engine, has_news);
}

void GroupReviewer::settle(size_t group, protocol::Depth most) {
  auto progress = state_.ask(&WatchState::progress_of, group);
  if (!progress.is_identified) identify(group);
  look_at_build(group);
  const auto look = [&] {
    SessionEvidence session = state_.ask(&WatchState::evidence_of, group);
    const rules::SessionReport report =
        rules::judge({.machine = settings_.machine, .sessions = {session}}, {}).sessions[0];
    return std::pair(std::move(session), report);
  };
  const auto reviewed = [&](protocol::Depth depth) {
    review(group, depth);
    progress.depth = std::max(progress.depth, depth);
  };
  if (progress.has_other_shapes) {
    // While it serves, only a graph that fails at guessed sizes is worth a second run on the CPU.
    const auto [session, report] = look();
    if (rules::depends_on_sizes(session) &&
        (report.placement == rules::Placement::Partial || state_.ask(&WatchState::has_ended))) {
      state_.ask(&WatchState::reopen_review, group);
      progress = state_.ask(&WatchState::progress_of, group);
    }
  }
  // A prediction uses no device, and finds all that there is at once.
  if (state_.ask(&WatchState::files_of, group).observed.session.plan.predicts) {
    if (!progress.is_placed) review(group, protocol::Depth::Reasons);
    return;
  }
  const bool may_replay = most >= protocol::Depth::Reasons && progress.depth < protocol::Depth::Reasons;
  if (progress.is_reviewed && progress.depth >= most) return;
  auto [session, report] = look();
  // A review that keeps off the device is wasted where the record already shows that reasons are needed.
  const bool is_settled = report.placement != rules::Placement::Unknown || session.record.assigned.empty();
  if (!progress.is_reviewed && !(may_replay && is_settled && lacks_reasons(session, report))) {
    reviewed(std::min(most, protocol::Depth::Trials));
    if (may_replay) std::tie(session, report) = look();
  }
  if (may_replay && lacks_reasons(session, report)) {
    reviewed(protocol::Depth::Reasons);
  } else if (most >= protocol::Depth::Trials && progress.depth < protocol::Depth::Trials &&
             client::may_need_devices(session)) {
    reviewed(protocol::Depth::Trials);
  }
  report = look().second;
  // --strict lets no model serve whose placement is unknown. That is worth a second session on a device that is in use.
  const bool must_know = settings_.policy.is_strict && !state_.ask(&WatchState::has_ended) &&
                         !has(settings_.policy.allow, Code::PlacementUnknown) &&
                         report.placement == rules::Placement::Unknown;
  const bool has_compiler = std::ranges::any_of(report.active, compiles);
  const protocol::Depth enough = has_compiler ? protocol::Depth::Compilation : protocol::Depth::Reasons;
  if (must_know && progress.depth < enough) reviewed(enough);
  if ((progress.depth >= protocol::Depth::Reasons || !lacks_reasons(session, report)) &&
      !rules::depends_on_sizes(look().first))
    state_.ask(&WatchState::release_model, group);
}

void GroupReviewer::review(size_t group, protocol::Depth depth) {
  auto open = state_.ask(&WatchState::begin_review, group, depth);
  if (!open) return;
  open->review.session.request.timeout_seconds = settings_.timeout_seconds;
  CheckPlan& plan = open->review.session.plan;
  std::vector<SessionEvidence> found;
  do {
    if (plan.predicts && !settings_.sms.empty()) plan.sm = settings_.sms[found.size()];
    SessionEvidence& own = found.emplace_back(open->review.session);
    try {
      own = review_with_files(open->review, open->group.files, open->group.observed, settings_.scratch,
                              settings_.context);
    } catch (const InputError& error) {
      own.seen.gaps = {error.what()};
    }
  } while (plan.predicts && found.size() < settings_.sms.size());
  state_.ask(&WatchState::end_review, group, std::move(found[0]), open->keeps_graph);
  found.erase(found.begin());
  state_.ask(&WatchState::note_other_predictions, group, std::move(found));
}

}  // namespace whereran::watch
