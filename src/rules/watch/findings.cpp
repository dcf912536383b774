// About an application as a whole.

#include "rules/watch/findings.hpp"

#include "util/units.hpp"

namespace whereran::rules::inline watch {
namespace {

constexpr size_t kMostModelsNamed = 4;

bool has_any_session(const Report& report) {
  return !std::ranges::all_of(report.sessions, &Strings::empty, &SessionReport::active);
}

Finding crash_finding(const WatchEvidence& watch) {
  return {.code = Code::RuntimeCrashed,
          .severity = watch.crashed_beside ? Severity::Warning : Severity::Error,
          .message = fmt("{} died of {} while one of its threads was in ONNX Runtime, {}", watch.application.command,
                         watch.application.signal.value_or("a fault"),
                         watch.crashed_in == Spent::Loading ? "loading a provider or a model" : "running a model"),
          .help = "`whereran check MODEL` tries the same step without the application's own code"};
}

Finding unobserved(const WatchEvidence& watch, const Report& report) {
  const bool has_session = has_any_session(report);
  Finding finding{.code = Code::Unobserved,
                  .severity = report.policy.is_strict && !watch.losses.empty() ? Severity::Error : Severity::Warning,
                  .message = fmt("{} in {}, so {} known about where its models ran",
                                 has_session ? "some sessions may have gone unseen" : "no session was seen",
                                 watch.application.command, has_session ? "not all is" : "nothing is"),
                  .help = "`whereran check MODEL` proves the model and the environment"};
  for (const Strings* causes : {&watch.losses, &watch.blind_spots}) {
    for (const auto& cause : *causes) finding.evidence.push_back({"because", cause});
  }
  if (watch.left_processes)
    finding.evidence.push_back({"because", "the command left processes running: watch a service in the foreground"});
  for (const auto& runtime : has_session ? Strings{} : watch.runtimes)
    finding.evidence.push_back({"it loaded", "ONNX Runtime " + runtime});
  if (finding.evidence.empty()) {
    finding.evidence.push_back(
        {"possibly", "the application has ONNX Runtime linked in statically, or runs it in a container or under sudo"});
  }
  return finding;
}

bool may_have_missed(const WatchEvidence& watch) {
  return !watch.losses.empty() || !watch.blind_spots.empty() || watch.left_processes;
}

/// A service may load a model late, or never need it. That is harmless only if nothing else can have taken its place.
std::optional<Finding> models_not_seen(const WatchEvidence& watch, const Report& report) {
  if (!watch.only_run_on_cpu.empty()) {
    return Finding{.code = Code::ModelNotSeen,
                   .severity = Severity::Warning,
                   .message = fmt("{} is listed both for an accelerator and for the CPU, and has run only on the CPU",
                                  join_some(watch.only_run_on_cpu, kMostModelsNamed)),
                   .help =
                       "check which providers the application asks for. To tell the two uses apart, give each a "
                       "file of its own, and load each by its path"};
  }
  const bool is_accounted_for = has_any_session(report) && watch.unlisted.empty() && !may_have_missed(watch) &&
                                std::ranges::none_of(report.sessions, &Strings::empty, &SessionReport::active);
  Strings missing = watch.never_loaded;
  if (!watch.unlisted.empty()) missing.insert(missing.end(), watch.never_run.begin(), watch.never_run.end());
  if (missing.empty()) return std::nullopt;
  Finding finding{.code = Code::ModelNotSeen,
                  .severity = is_accounted_for ? Severity::Note : Severity::Warning,
                  .message = fmt("{} must be accelerated, and {} not been seen to run on an accelerator",
                                 join_some(missing, kMostModelsNamed), missing.size() == 1 ? "has" : "have"),
                  .help = is_accounted_for ? "nothing to do, if the application loads models only as it needs them"
                                           : "check which file the application loads. If it needs other models too, "
                                             "list them in the gate's config or with --require"};
  if (!watch.unlisted.empty()) finding.evidence.push_back({"ran instead", join_some(watch.unlisted, kMostModelsNamed)});
  return finding;
}

/// It may be a converted or stale copy that serves in a listed model's place.
std::optional<Finding> models_not_listed(const WatchEvidence& watch) {
  if (!watch.is_gated || watch.unlisted.empty()) return std::nullopt;
  return Finding{
      .code = Code::ModelNotListed,
      .severity = Severity::Warning,
      .message = fmt("the service ran {}, which the gate has not checked", join_some(watch.unlisted, kMostModelsNamed)),
      .help =
          "add each model that the service uses to the gate's config. One that belongs on the CPU gets "
          "`providers = [\"cpu\"]`"};
}

std::optional<Finding> adapter_unchecked(const WatchEvidence& watch) {
  if (!watch.is_gated || !watch.uses_adapter) return std::nullopt;
  return Finding{.code = Code::OutputsUnchecked,
                 .severity = Severity::Warning,
                 .message = "the service activates a LoRA adapter, and the gate checked the outputs only without one",
                 .help = "if your own tests cover the outputs with the adapter: `--allow outputs-unchecked`"};
}

/// A session that has an accelerator and is never run must not pass for the application's work.
std::optional<Finding> only_ran_on_the_cpu(const WatchEvidence& watch, const Report& report) {
  Strings idle;
  Strings busy;
  for (const SessionReport& session : report.sessions) {
    if (session.active.empty()) continue;
    const bool is_on_cpu = session.verdict == Verdict::Cpu;
    if (!is_on_cpu &&
        (session.timing.runs > 0 || session.verdict == Verdict::Fallback || session.basis == Basis::Predicted))
      return std::nullopt;
    if (!is_on_cpu || session.timing.runs > 0) add_unique(is_on_cpu ? busy : idle, session.model);
  }
  if (idle.empty() || busy.empty() || watch.omitted_sessions > 0 || watch.is_meant_for_cpu) return std::nullopt;
  return Finding{.code = Code::HardwareUnproven,
                 .severity = Severity::Warning,
                 .message = "every run was on the CPU: no session that has an accelerator has completed one",
                 .evidence = {{"ran on the CPU", join_some(busy, kMostModelsNamed)},
                              {"never ran", join_some(idle, kMostModelsNamed)}},
                 .help = "check which session the application runs"};
}

/// Each session that names the CPU is harmless alone.
std::optional<Finding> only_the_cpu(const WatchEvidence& watch, const Machine& machine, const Report& report) {
  const auto says_so = [](const Finding& finding) {
    return is_one_of(finding.code, {Code::ProviderNotRequested, Code::NoAccelerator});
  };
  const auto is_on_cpu = [](const SessionReport& session) {
    return session.verdict == Verdict::Cpu || session.active.empty();
  };
  const bool stands_in =
      !watch.never_loaded.empty() && std::ranges::any_of(report.sessions, &Strings::empty, &SessionReport::active);
  if (!has_any_session(report) || watch.asked_for_accelerator || (watch.is_meant_for_cpu && !stands_in) ||
      !std::ranges::all_of(report.sessions, is_on_cpu) || std::ranges::any_of(report.findings, says_so))
    return std::nullopt;
  Strings built_in;
  for (const SessionReport& session : report.sessions) {
    for (const auto& id : session.built_in) add_unique(built_in, id);
  }
  Strings offered;
  for (const Provider& provider : providers()) {
    if (provider.automatic_rank > 0 && (has(built_in, provider.id) || has(watch.plugins, provider.id)))
      offered.emplace_back(provider.id);
  }
  Finding finding{.code = Code::ProviderNotRequested,
                  .severity = has_gpu(machine) || report.policy.is_strict ? Severity::Warning : Severity::Note,
                  .message = fmt("no session used an accelerator, although this ONNX Runtime has {}", join(offered)),
                  .evidence = {{"built in", join(built_in)}},
                  .help = "check how the application chooses its providers"};
  if (offered.empty()) {
    finding.code = Code::NoAccelerator;
    finding.message = "no session used an accelerator, and this build of ONNX Runtime ships no GPU provider";
    finding.help =
        "many applications ask for the CPU when the build has nothing else: install a GPU build, such as "
        "onnxruntime-gpu";
  }
  finding.help += fmt(". If you want the CPU: `--allow {}`", finding.code);
  return finding;
}

}  // namespace

Findings coverage_findings(const WatchEvidence& watch, const Machine& machine, const Report& report) {
  Findings findings;
  if (may_have_missed(watch)) findings.push_back(unobserved(watch, report));
  for (const auto& finding : {only_the_cpu(watch, machine, report), only_ran_on_the_cpu(watch, report),
                              models_not_seen(watch, report), models_not_listed(watch), adapter_unchecked(watch)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

Findings application_findings(const WatchEvidence& watch, const Evidence& evidence, const Report& report) {
  Findings findings;
  if (watch.crashed_in) findings.push_back(crash_finding(watch));
  if (!has_any_session(report) && !may_have_missed(watch)) findings.push_back(unobserved(watch, report));
  std::ranges::move(coverage_findings(watch, evidence.machine, report), std::back_inserter(findings));
  const auto leaves_threads_to_ort = [](const SessionEvidence& session) {
    return session.watched && session.watched->threads == 0 && session.seen.timing.runs > 0;
  };
  const auto quota = cpu_quota(watch.container);
  if (quota && std::ranges::any_of(evidence.sessions, leaves_threads_to_ort)) findings.push_back(*quota);
  const auto add_note = [&](const std::string& message) {
    findings.push_back({.code = Code::AnalysisIncomplete,
                        .severity = Severity::Note,
                        .message = message,
                        .help = "the verdicts hold"});
  };
  if (watch.lost_spans > 0) {
    add_note(fmt("{} came faster than whereran could read them, and are not in the counts or the times",
                 counted(watch.lost_spans, "run or stage", "runs or stages")));
  }
  if (watch.omitted_sessions > 0) {
    add_note(fmt("this report leaves out {} that passed, to make room for later ones",
                 counted(watch.omitted_sessions, "released session")));
  }
  return findings;
}

}  // namespace whereran::rules::inline watch
