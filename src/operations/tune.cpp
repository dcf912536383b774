#include "operations/tune.hpp"

#include "operations/targets.hpp"
#include "os/clock.hpp"
#include "tuning/search/candidates.hpp"
#include "tuning/snippets/snippets.hpp"

namespace whereran::operations {
namespace {

/// Also gives each change its one spelling.
void require_known_changes(tuning::SearchPlan& plan) {
  constexpr size_t kMostTweaks = 64;
  if (plan.extra.size() > kMostTweaks) throw InputError(fmt("<<tries>> is given more than {} times", kMostTweaks));
  for (Tweak& tweak : plan.extra) {
    config::SessionOptions own;
    if (!tweak.provider.empty()) own.providers = {{tweak.provider}};
    (!own.providers.empty()    ? own.providers[0].options
     : tweak.key.contains('.') ? own.session_config
                               : own.settings)[tweak.key] = tweak.value;
    try {
      const auto [name, value] = *tweaks_in(config::spec_of(own)).begin();
      tweak = Tweak::named(name, value);
    } catch (const InputError& error) {
      throw InputError(fmt("<<tries>>: {}", between(error.error().message, ": ", "").value_or("")), error.error().help);
    }
  }
  const Strings known = tuning::tunable_keys();
  for (const auto& key : plan.skip) {
    if (!has(known, key) && key != "all")
      throw InputError(fmt("<<skips>>: tune has no setting \"{}\"", key),
                       suggest(key, known, "choose from all, " + join(known)));
  }
}

}  // namespace

Result<rules::Report> tune(const TuneOptions& options, const os::Context& context) {
  return perform(context, [&, &session = options.session] {
    tuning::SearchPlan plan = options.plan;
    plan.start_ms = os::monotonic_ms();
    require_known_changes(plan);
    if (session.runtimes.size() > 1) throw InputError("<<runtime>>: tune takes one");
    if (os::is_folder(session.model))
      throw InputError(fmt("{} is a folder, and tune takes one model", session.model), "tune each part that matters");
    SessionSpec spec = tweaked(config::spec_of(session), {});
    spec.prebuilt.clear();
    const Evidence checked = check_targets({read_target(spec, {.runs = 2})}, session, context).evidence;
    context.throw_if_cancelled();
    Evidence evidence = tuning::search_settings(checked, plan, context);
    if (options.has_config) tuning::as_changes(evidence.tuning->snippets);
    return conclude(Command::Tune, std::move(evidence), policy_of(options.allowances));
  });
}

}  // namespace whereran::operations
