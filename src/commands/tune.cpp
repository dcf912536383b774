#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "tune/knobs.hpp"
#include "tune/search.hpp"
#include "tune/snippets.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace whereran {
namespace {

/// It passes through the parser of the flag that would set it.
Tweak parse_tweak(const std::string& text) {
  const std::string name = text.substr(0, text.find('='));
  SessionFlags own;
  (name.contains(':') ? own.providers : name.contains('.') ? own.session_config : own.settings) = {text};
  try {
    const Options set = tweaks_in(parse_request(own));
    if (set.size() == 1) return Tweak::named(set.begin()->first, set.begin()->second);
  } catch (const InputError& error) {
    throw InputError(fmt("--try: {}", between(error.what(), ": ", "").value_or(error.what())), error.help());
  }
  throw InputError(fmt("--try: \"{}\" is not one change", text), "repeat --try for each");
}

SearchPlan parse_plan(const TuneFlags& flags) {
  constexpr double kDay = 24 * 3600;
  constexpr size_t kMostTweaks = 64;
  SearchPlan plan{.start_ms = monotonic_ms()};
  const auto goal = from_name<Goal>(lower(trim(flags.goal.value_or("p95"))));
  if (!goal) throw InputError(fmt("--goal: \"{}\" is not p95, throughput or memory", *flags.goal));
  plan.goal = *goal;
  if (flags.budget) plan.budget_seconds = parse_duration("--budget", *flags.budget, kDay);
  if (flags.concurrency)
    plan.concurrency = static_cast<int>(parse_whole_number("--concurrency", *flags.concurrency, 1, 256));
  if (flags.tries.size() > kMostTweaks) throw InputError(fmt("--try is given more than {} times", kMostTweaks));
  for (const auto& text : flags.tries) plan.extra.push_back(parse_tweak(text));
  const Strings known = knob_keys();
  for (const auto& list : flags.skips) {
    for (const auto& typed : split(list, ',')) {
      const std::string key = Tweak::named(std::string(trim(typed.substr(0, typed.find('=')))), "").key;
      if (!has(known, key) && key != "all")
        throw InputError(fmt("--skip: tune has no setting \"{}\"", key),
                         suggest(key, known, "choose from all, " + join(known)));
      plan.skip.push_back(key);
    }
  }
  return plan;
}

}  // namespace

Status run_tune(const TuneFlags& tuning, const SessionFlags& session, const ReportFlags& flags) {
  const SearchPlan plan = parse_plan(tuning);
  if (session.runtimes.size() > 1) throw InputError("--runtime: tune takes one");
  if (is_folder(session.model))
    throw InputError(fmt("{} is a folder, and tune takes one model", session.model), "tune each part that matters");
  CheckRequest request = tweaked(parse_request(session), {});
  request.runs = 2;
  request.prebuilt.clear();
  Evidence evidence = collect({read_target(request, {request.inputs})}, session, flags).evidence;
  throw_if_interrupted();
  Progress progress;
  tune(evidence, plan, [&](const std::string& text) { progress.show(text); });
  progress.show("");
  if (session.config) as_changes(evidence.tuning->snippets);
  return conclude(Command::Tune, std::move(evidence), flags);
}

}  // namespace whereran
