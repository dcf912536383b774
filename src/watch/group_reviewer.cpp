#include "watch/group_reviewer.hpp"

#include "catalog/providers.hpp"
#include "rules/judge.hpp"
#include "rules/placement.hpp"
#include "util/error.hpp"
#include "watch/engines.hpp"
#include "watch/review_files.hpp"

namespace whereran {
namespace {

bool lacks_reasons(const SessionEvidence& session, const SessionReport& report) {
  return report.placement != Placement::Full && !Lineup(session).cpu_comes_first();
}

}  // namespace

void GroupReviewer::identify(size_t index) {
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
  if (group.is_identified) return;
  if (!listed_.empty()) {
    const auto [sighting, files] = std::pair(group.sighting, group.files);
    lock.unlock();
    const auto match = listed_.identify(sighting, files.model.get());
    lock.lock();
    group.match = match;
  }
  group.is_identified = true;
  if (!group.match) return;
  group.sighting.session.watched->listed = listed_.at(group.match->index);
  group.sighting.session.watched->differs_from_listed = group.match->differs;
  if (!group.match->unverified_as.empty()) {
    group.sighting.session.watched->has_unverified_weights = true;
    // A worker could not load the session's own model without those weights, and the listed one is placed alike.
    if (group.sighting.has_given_weights)
      group.files = {std::make_shared<KeptFile>(group.match->unverified_as), "", group.files.runtime};
  }
  if (group.sighting.session.seen.timing.load_ms) listed_.note(group.match, "", false);
}

void GroupReviewer::look_at_engine(size_t index) {
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
  if (group.is_vacant() || group.sighting.is_foreign) return;
  const FilesAs user(group.sighting.surroundings.user);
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
    if (serving_since && !other.is_vacant() && cache_of(other) == cache_of(group))
      serving_since = other.first_run_end ? std::max(serving_since, other.first_run_end) : std::nullopt;
  }
  lock.unlock();
  const bool has_news = note_writes(*engine, scene_.start_since_1970, serving_since);
  lock.lock();
  group.sighting.session.engine = std::move(engine);
  for (const uint16_t entry : group.entries) scene_.ledger.entries[entry].is_stale |= has_news;
}

void GroupReviewer::settle(size_t index, Depth most) {
  identify(index);
  look_at_engine(index);
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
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
  report = look().second;
  // --strict lets no model serve whose placement is unknown. That is worth a second session on a device that is in use.
  const bool must_know = settings_.policy.is_strict && !scene_.has_ended &&
                         !has(settings_.policy.allow, Code::PlacementUnknown) && report.placement == Placement::Unknown;
  const bool has_compiler = std::ranges::any_of(report.active, compiles);
  const Depth enough = has_compiler ? Depth::Compilation : Depth::Reasons;
  if (must_know && group.depth < enough) reviewed(enough);
  if (group.depth >= Depth::Reasons || !lacks_reasons(session, report)) group.files = {.runtime = group.files.runtime};
}

void GroupReviewer::review(size_t index, Depth depth) {
  std::unique_lock lock(scene_.mutex);
  Ledger::Group& group = scene_.ledger.groups[index];
  SessionEvidence& kept = group.sighting.session;
  scene_.catch_up();
  Review review{scene_.ledger.evidence(group.entries[0], scene_.timeline), depth};
  review.session.request.timeout_seconds = settings_.timeout_seconds;
  const bool keeps_graph = group.is_placed && (depth < Depth::Reasons || depth <= group.depth);
  // Only the causes are wanted then, and the model need not be loaded for those.
  const Ledger::Files files = keeps_graph ? Ledger::Files{.runtime = group.files.runtime} : group.files;
  group.is_reviewed = group.is_placed = true;
  group.depth = std::max(group.depth, depth);
  if (group.sighting.is_foreign) {
    if (group.sighting.needs_model() || may_need_devices(kept))
      kept.seen.gaps = {"its process belongs to another user, so whereran did not open its files: run it as that user"};
    return;
  }
  const Sighting sighting = group.sighting;
  lock.unlock();
  SessionEvidence found = review.session;
  try {
    found = review_with_files(review, files, sighting, settings_.scratch, settings_.should_stop);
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

}  // namespace whereran
