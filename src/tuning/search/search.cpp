#include "tuning/search/search.hpp"

#include <deque>

#include "client/collect.hpp"
#include "host/container.hpp"
#include "model/inputs/inputs.hpp"
#include "model/model_file.hpp"
#include "os/clock.hpp"
#include "tuning/regression.hpp"
#include "tuning/search/candidates.hpp"
#include "tuning/search/judgement.hpp"
#include "tuning/search/timed_setup.hpp"
#include "tuning/snippets/snippets.hpp"

namespace whereran::tuning::inline search {
namespace {

/// The shares of the budget by which the single settings, and then their combinations, are done.
constexpr double kScreened = 0.6;
constexpr double kCombined = 0.75;
constexpr size_t kFewestRounds = 3;
constexpr int kFewestPairs = 3;
constexpr int kMostPairs = 5;

class Search {
 public:
  Search(const Evidence& checked, const SearchPlan& plan, const os::Context& context)
      : evidence_(checked),
        checked_(checked.sessions.at(0)),
        plan_(plan),
        context_(context),
        tuning_(evidence_.tuning.emplace(plan.goal, plan.concurrency, plan.budget_seconds)),
        show_([this] { context_.on_progress(status_); }) {}

  Evidence run() {
    tuning_.obstacle = why_unfit(checked_);
    if (tuning_.obstacle.empty()) prepare();
    if (tuning_.obstacle.empty()) screen();
    const std::vector<size_t> best = tuning_.obstacle.empty() ? combine() : std::vector<size_t>{};
    if (!best.empty()) confirm(best);
    tuning_.seconds = (os::monotonic_ms() - plan_.start_ms) / 1000;
    return evidence_;
  }

 private:
  [[nodiscard]] double time_at(double share) const { return plan_.start_ms + (share * plan_.budget_seconds * 1000); }

  void prepare() {
    request_ = checked_.request;
    request_.providers = loaded_providers(checked_.seen.attempts);
    if (request_.providers.empty()) request_.providers = {{std::string(kCpu)}};
    // So that each process gets a copy of a provider's cache, and none writes into the one that is served.
    if (request_.prebuilt.empty()) request_.prebuilt = cache_folder_of(request_.providers);
    status_ = "running it as given";
    const os::Stopwatch time;
    given_ = std::make_unique<TimedSetup>(request_, context_, show_);
    const auto reply = given_->process.ask(
        {.action = protocol::Action::SaveOutputs, .saved = protocol::SavedOutputs{scratch_.path()}});
    const double typical_ms = given_->warm_up(plan_.concurrency);
    start_ms_ = time.milliseconds();
    given_->read_memory();
    if (has_lost_given()) return;
    saved_ = reply->saved.value();
    outputs_ = given_->outputs;
    tuning_.outputs_are_checked = !saved_.sets.empty();

    const auto quota = host::describe_container().cpu_quota;
    // A turn holds the 20 runs that a p95 needs where they are quick, and under a quota several of its periods.
    pace_ = {plan_.goal, plan_.concurrency, quota ? 250 : std::clamp(20 * typical_ms, 20.0, 100.0), typical_ms < 50};
    const int cores = std::max(1, std::min(evidence_.machine.cores, static_cast<int>(quota.value_or(1e6))));
    list_knobs(cores);
  }

  void list_knobs(int cores) {
    const model::Graph graph = model::identify_model(request_.model) == model::ModelFormat::Onnx
                                   ? model::read_onnx_model(request_.model, "").graph
                                   : model::Graph{};
    const auto is_dynamic = [&](size_t input) { return !element_count(graph.values[input].dims.value_or(Dims{-1})); };
    const InputRequest& inputs = request_.inputs;
    has_other_shapes_ = graph.inputs.empty() || std::ranges::any_of(graph.inputs, is_dynamic);
    shapes_are_guessed_ = has_other_shapes_ && inputs.shapes.empty() && inputs.dims.empty() && inputs.files.empty();
    const bool has_convolutions = !checked_.graph || std::ranges::any_of(checked_.graph->nodes, [](const auto& node) {
      return node.op.contains("Conv");
    });
    for (const Tweak& tweak : plan_.extra) alternatives_.emplace_back(alternative_of(tweak)).changes_work = true;
    for (const Alternative& choice :
         alternatives_for({request_, plan_.goal, cores, has_convolutions,
                           !model::named_sizes(graph, checked_.seen.inputs).empty(), given_->arena})) {
      if (!std::ranges::contains(plan_.extra, choice.tweak.text(), &Tweak::text)) alternatives_.push_back(choice);
    }
    for (size_t i = 0; i < alternatives_.size(); ++i)
      tuning_.trials.push_back({alternatives_[i].tweak.text(), Outcome::Skipped, why_not_try(i)});
  }

  [[nodiscard]] std::string why_not_try(size_t index) const {
    const Alternative& choice = alternatives_[index];
    const Tweak& tweak = choice.tweak;
    const bool is_own = index < plan_.extra.size();
    if (!is_own && (has(plan_.skip, tweak.key) || has(plan_.skip, "all") ||
                    (choice.binds_tensors && has(plan_.skip, "io_binding"))))
      return "--skip";
    if (!tweak.provider.empty() && !std::ranges::contains(request_.providers, tweak.provider, &ProviderChoice::id))
      return "that provider is not in use";
    if (choice.binds_tensors && plan_.concurrency > 1) return "bound tensors serve one run at a time";
    if (choice.changes_work && !tuning_.outputs_are_checked)
      return "no output is the same in each run, so a change would not show";
    if (choice.binds_tensors && !saved_.follow_inputs)
      return "other inputs give the same outputs, so stale ones would not show";
    return "";
  }

  bool has_lost_given() {
    if (!given_->process.is_alive()) tuning_.obstacle = "as given, " + given_->process.trouble();
    return !given_->process.is_alive();
  }

  [[nodiscard]] SessionSpec request_with(const std::vector<size_t>& choices) const {
    std::vector<Tweak> tweaks;
    for (const size_t choice : choices) tweaks.push_back(alternatives_[choice].tweak);
    return tweaks.empty() ? request_ : tweaked(request_, tweaks);
  }

  /// Loaded, held to the saved outputs, and warm.
  std::unique_ptr<TimedSetup> enter(const std::vector<size_t>& choices) {
    SessionSpec request = request_with(choices);
    // One that hangs is not to take the whole budget.
    if (!choices.empty()) request.timeout_seconds = std::min(request.timeout_seconds, std::max(10.0, start_ms_ / 100));
    auto lane = std::make_unique<TimedSetup>(request, context_, show_);
    lane->process.ask({.action = protocol::Action::CheckOutputs, .saved = saved_});
    lane->warm_up(plan_.concurrency);
    return lane;
  }

  /// As many as take 2 GB beside the given one.
  [[nodiscard]] size_t batch_size() const {
    constexpr uint64_t kRoom = 2'000'000'000;
    const Tally& memory = given_->tally;
    return std::clamp<uint64_t>(kRoom / std::max({memory.host_bytes.value_or(kRoom), memory.device_bytes.value_or(1)}),
                                1, 4);
  }

  void screen() {
    std::deque<size_t> waiting;
    for (size_t i = 0; i < alternatives_.size(); ++i) {
      if (tuning_.trials[i].reason.empty()) waiting.push_back(i);
    }
    // Its peak of memory must come from the same work as the candidates'.
    given_.reset();
    given_ = enter({});
    given_->read_memory();
    const size_t all = waiting.size();
    while (!has_lost_given() && !waiting.empty() &&
           (waiting.size() == all || os::monotonic_ms() < time_at(kScreened))) {
      const double share =
          static_cast<double>(batch_size()) / static_cast<double>(std::max(waiting.size(), batch_size()));
      const double deadline = os::monotonic_ms() + (share * (time_at(kScreened) - os::monotonic_ms()));
      std::map<size_t, std::unique_ptr<TimedSetup>> batch;
      std::vector<TimedSetup*> lanes;
      for (; !waiting.empty() && batch.size() < batch_size(); waiting.pop_front()) {
        status_ = fmt("trying {} of {}: {}", all - waiting.size() + 1, all,
                      printable(alternatives_[waiting.front()].tweak.text()));
        lanes.push_back((batch[waiting.front()] = enter({waiting.front()})).get());
      }
      time_side_by_side(*given_, lanes, pace_, kFewestRounds, deadline, std::bind_front(is_decided, plan_.goal));
      if (has_lost_given()) return;
      for (auto& [choice, lane] : batch) note_trial(*lane, tuning_.trials[choice]);
    }
    for (const size_t choice : waiting) tuning_.trials[choice].reason = "the budget ran out";
    tuning_.is_conclusive = waiting.empty();
  }

  void note_trial(TimedSetup& lane, Trial& trial) {
    lane.read_memory();
    trial.outcome = Outcome::Rejected;
    trial.reason = lane.process.trouble();
    if (!lane.process.is_alive()) return;
    trial.duel = lane.tally.beside(given_->tally);
    trial.outcome = outcome_of(plan_.goal, *trial.duel);
  }

  /// Whether a setting that is better may be used.
  bool is_usable(size_t choice) {
    Trial& trial = tuning_.trials[choice];
    if (alternatives_[choice].fixes_shapes && shapes_are_guessed_) {
      trial.reason = "it holds for one set of shapes, so give yours with --dim, --shape or --inputs";
    } else if (alternatives_[choice].changes_work && request_.providers[0].id != kCpu) {
      status_ = "reading the placement with " + printable(trial.setting);
      trial.reason =
          how_worse(evidence_.machine, checked_,
                    client::run_job({request_with({choice}), protocol::InspectTask{.runs = checked_.plan.runs}},
                                    context_, [&](std::string_view) { show_(); })
                        .session);
      context_.throw_if_cancelled();
      if (!trial.reason.empty()) trial.outcome = Outcome::Rejected;
    }
    return trial.reason.empty();
  }

  /// The best setting, with each other good one that adds to it.
  std::vector<size_t> combine() {
    std::vector<size_t> good;
    for (size_t i = 0; i < alternatives_.size(); ++i) {
      if (tuning_.trials[i].outcome == Outcome::Better) good.push_back(i);
    }
    std::ranges::sort(good, {}, [&](size_t choice) {
      const SideBySide& duel = *tuning_.trials[choice].duel;
      return plan_.goal == Goal::Memory ? *duel.memory_ratio : duel.time_ratio.value;
    });
    given_.reset();
    std::vector<size_t> best;
    std::unique_ptr<TimedSetup> leader;
    for (const size_t choice : good) {
      const auto overlaps = [&](size_t other) {
        return alternatives_[other].tweak.name() == alternatives_[choice].tweak.name() ||
               (alternatives_[other].binds_tensors && alternatives_[choice].binds_tensors);
      };
      std::string& reason = tuning_.trials[choice].reason;
      if (std::ranges::any_of(best, overlaps)) continue;
      if (!best.empty() && os::monotonic_ms() > time_at(kCombined))
        reason = "the budget ran out before it was tried with the best";
      if (!reason.empty() || !is_usable(choice)) continue;
      best.push_back(choice);
      if (best.size() == 1) continue;
      status_ = "combining with " + printable(alternatives_[choice].tweak.text());
      if (!leader) leader = enter({best.begin(), best.end() - 1});
      auto rival = enter(best);
      const double deadline = (os::monotonic_ms() + time_at(kCombined)) / 2;
      const auto duel = time_pair(*leader, *rival, deadline, std::bind_front(is_decided, plan_.goal));
      if (duel && outcome_of(plan_.goal, *duel) == Outcome::Better) {
        leader = std::move(rival);
      } else {
        best.pop_back();
        reason =
            rival->process.is_alive() ? "it adds nothing to the best" : "with the best, " + rival->process.trouble();
      }
    }
    return best;
  }

  /// Nothing if either failed.
  std::optional<SideBySide> time_pair(TimedSetup& given, TimedSetup& tried, double deadline,
                                      const std::function<bool(const std::vector<double>&)>& has_enough) {
    time_side_by_side(given, {&tried}, pace_, kFewestRounds, deadline, has_enough);
    given.read_memory();
    tried.read_memory();
    return given.process.is_alive() && tried.process.is_alive() ? std::optional(tried.tally.beside(given.tally))
                                                                : std::nullopt;
  }

  void confirm(const std::vector<size_t>& best) {
    constexpr size_t kRoundsOfAPair = 12;
    Confirmation& confirmation = tuning_.confirmation.emplace();
    for (const size_t choice : best) confirmation.settings.push_back(alternatives_[choice].tweak.text());
    std::vector<SideBySide> pairs;
    Tally all_given;
    Tally all_tried;
    for (int pair = 0; pair < kFewestPairs || (pair < kMostPairs && os::monotonic_ms() < time_at(0.9)); ++pair) {
      status_ = fmt("confirming in fresh processes, pair {}", pair + 1);
      const double deadline = os::monotonic_ms() + ((time_at(0.95) - os::monotonic_ms()) / (kMostPairs - pair));
      const auto given = enter({});
      const auto tried = enter(best);
      const auto duel =
          time_pair(*given, *tried, deadline, [&](const auto& ratios) { return ratios.size() >= kRoundsOfAPair; });
      if (!duel) {
        confirmation.doubt =
            tried->process.is_alive() ? "as given, " + given->process.trouble() : tried->process.trouble();
        return;
      }
      pairs.push_back(*duel);
      all_given.absorb(given->tally);
      all_tried.absorb(tried->tally);
    }
    confirmation.pairs = static_cast<int>(pairs.size());
    confirmation.duel = all_tried.beside(all_given);
    confirmation.doubt = doubt_about(plan_.goal, pairs, *confirmation.duel);
    if (!confirmation.doubt.empty() && may_be_a_gain(plan_.goal, *confirmation.duel)) tuning_.is_conclusive = false;
    if (confirmation.doubt.empty()) adopt(best, confirmation);
  }

  void adopt(const std::vector<size_t>& best, Confirmation& confirmation) {
    status_ = "checking the result";
    SessionEvidence tuned = client::collect_check(request_with(best), checked_.plan, evidence_.machine, context_,
                                                  [&](std::string_view) { show_(); });
    context_.throw_if_cancelled();
    confirmation.doubt = how_worse(evidence_.machine, checked_, tuned);
    if (!confirmation.doubt.empty()) return;
    tuning_.chosen = confirmation.settings;
    tuning_.holds_for_one_shape = has_other_shapes_ && std::ranges::any_of(best, [&](size_t choice) {
                                    return alternatives_[choice].fixes_shapes;
                                  });
    tuned.request.prebuilt.clear();
    tuning_.snippets = make_snippets(tuned, outputs_, tuned.request);
    evidence_.sessions[0] = std::move(tuned);
  }

  Evidence evidence_;
  const SessionEvidence& checked_;
  const SearchPlan& plan_;
  const os::Context& context_;
  Tuning& tuning_;
  std::string status_;
  std::function<void()> show_;
  os::ScratchFolder scratch_;
  /// As given, with the providers that loaded.
  SessionSpec request_;
  std::unique_ptr<TimedSetup> given_;
  /// What it took to load that and make its first runs.
  double start_ms_ = 0;
  protocol::SavedOutputs saved_;
  Strings outputs_;
  Pace pace_;
  bool has_other_shapes_ = false;
  bool shapes_are_guessed_ = false;
  /// One for each trial.
  std::vector<Alternative> alternatives_;
};

}  // namespace

Evidence search_settings(const Evidence& checked, const SearchPlan& plan, const os::Context& context) {
  return Search(checked, plan, context).run();
}

}  // namespace whereran::tuning::inline search
