#include "rules/judge.hpp"

#include "rules/bench/bench.hpp"
#include "rules/gate/admission.hpp"
#include "rules/gate/engine.hpp"
#include "rules/image/image.hpp"
#include "rules/logs/setting.hpp"
#include "rules/nodes/cost.hpp"
#include "rules/phrases.hpp"
#include "rules/privacy.hpp"
#include "rules/session/findings.hpp"
#include "rules/watch/findings.hpp"

namespace whereran::rules {
namespace {

std::vector<NodeResult> list_nodes(const PlacedGraph& graph, const Roles& roles) {
  std::vector<NodeResult> nodes;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const PlacedNode& node = graph.nodes[i];
    nodes.push_back({.name = node.name,
                     .op = node.op,
                     .provider = node.provider,
                     .reason = roles.reasons[i],
                     .subgraph = unless_empty(node.subgraph),
                     .members = node.members.empty() ? std::nullopt : std::optional(node.members),
                     .cpu_ms = node.cpu_ms,
                     .calls = node.calls,
                     .inferred = node.inferred});
  }
  return nodes;
}

/// Returns the providers that took nodes.
Strings judge_placement(const SessionEvidence& evidence, const ProviderOrder& provider_order, SessionReport& report) {
  Strings working;
  if (evidence.seen.standins_fell_short) return working;
  if (evidence.graph) {
    const Flow flow(*evidence.graph);
    const Roles roles = assign_roles(*evidence.graph, flow, provider_order);
    report.placement = roles.placement;
    if (roles.placement != Placement::Unknown) {
      report.nodes = list_nodes(*evidence.graph, roles);
      report.cost = work_out_cost(*evidence.graph, flow, roles, provider_order);
      working = roles.working;
    }
  }
  // A session that has only the CPU needs no graph to show where it runs.
  if (!provider_order.active.empty() && provider_order.accelerators.empty()) report.placement = Placement::None;
  return working;
}

DeviceVerdict weakest_device(const Machine& machine, const SessionEvidence& evidence,
                             const ProviderOrder& provider_order, const Strings& working) {
  const Observations& seen = evidence.seen;
  if (evidence.plan.predicts) return {.device = {.proof = "this is predicted, and nothing was run on the provider"}};
  // One provider's work is enough: another's nodes may all be in a branch that these inputs do not take.
  const auto worked_there = [&](const PlacedNode& node) {
    return has(working, node.provider) && (did_work(node) || node.is_partition);
  };
  const bool worked = evidence.graph && std::ranges::any_of(evidence.graph->nodes, worked_there);
  if (provider_order.active.empty()) return {.device = {.proof = "no session was made"}};
  std::vector<DeviceVerdict> devices;
  for (const auto& provider : working.empty() ? provider_order.accelerators : working) {
    devices.push_back(judge_device(machine, seen, provider, worked));
  }
  if (devices.empty()) return judge_device(machine, seen, std::string(kCpu), true);
  return std::ranges::max(devices, {}, &DeviceVerdict::hardware);
}

Verdict verdict_of(const SessionReport& report) {
  if (report.requested == Strings{std::string(kCpu)}) return Verdict::Cpu;
  if (report.placement == Placement::None) return Verdict::Fallback;
  if (report.hardware == Hardware::Software) return Verdict::Emulated;
  if (report.placement == Placement::Partial) return Verdict::Partial;
  return report.placement == Placement::Full && report.hardware == Hardware::Real ? Verdict::Accelerated
                                                                                  : Verdict::Unproven;
}

/// The gravest first, and each effect directly under its cause.
Findings in_reading_order(const Findings& findings) {
  Findings causes;
  Findings effects;
  for (const Finding& finding : findings) (finding.caused_by ? effects : causes).push_back(finding);
  std::ranges::stable_sort(causes, {}, &Finding::severity);
  for (const Finding& effect : effects) {
    // After the last finding of that code, when several providers failed in the same way.
    const auto cause = std::ranges::find(causes.rbegin(), causes.rend(), effect.caused_by, &Finding::code);
    causes.insert(cause.base(), effect);
  }
  return causes;
}

/// `findings` must be empty, and gets the session's.
SessionReport judge_session(const Machine& machine, const SessionEvidence& evidence, const Policy& policy,
                            Findings& findings) {
  const Observations& seen = evidence.seen;
  const RuntimeLocation& location = evidence.request.runtime;
  const ProviderOrder provider_order(evidence);
  SessionReport report{.model = evidence.request.model,
                       .runtime = {.path = location.library, .found_by = location.found_by},
                       .requested = provider_order.requested,
                       .automatic = evidence.request.providers.empty() && !(evidence.watched && seen.attempts.empty()),
                       .active = provider_order.active,
                       .timing = seen.timing,
                       .outputs = judge_outputs(evidence),
                       .inputs = seen.inputs};
  if (seen.runtime) {
    report.runtime = {seen.runtime->version, seen.runtime->path, location.found_by};
    report.built_in = seen.runtime->built_in;
  }
  if (evidence.plan.predicts) std::tie(report.basis, report.timing) = std::pair(Basis::Predicted, Timing{});
  if (const auto& watched = evidence.watched)
    report.made_by = {watched->pid,      watched->program,      watched->group,
                      watched->sessions, watched->was_replaced, seen.attempts.empty() && !watched->request_is_unknown};
  const Strings working = judge_placement(evidence, provider_order, report);
  DeviceVerdict device = weakest_device(machine, evidence, provider_order, working);
  if (device.hardware == Hardware::Real && evidence.watched && evidence.watched->is_failing)
    std::tie(device.hardware, device.device.proof) = std::pair(Hardware::Unknown, "its runs keep failing there");
  report.hardware = device.hardware;
  report.device = device.device;
  report.verdict = verdict_of(report);
  const Causes causes = diagnose(machine, evidence, report);
  // Doctor's one node may well run where a real model would not.
  if (report.has_test_model() && report.verdict == Verdict::Accelerated && cause_for(causes, ""))
    report.verdict = Verdict::Unproven;
  report.first_divergence = report.outputs.first_wrong_node;
  add_bench(evidence, report);
  if (evidence.setup) describe_stack(machine, *evidence.setup, report);
  if (report.libraries.empty()) list_libraries_in_use(seen.libraries_in_use, report);

  const SessionCase session{machine, evidence, policy, provider_order, report, working, device, causes};
  for (const auto rule : {add_provider_findings, add_run_findings, add_placement_findings, add_output_findings,
                          add_cache_findings, add_listed_findings, add_usage_findings, add_bench_findings}) {
    if (!report.made_by || !report.made_by->was_replaced) rule(session, findings);
  }
  if (seen.has_rounded_sizes) {
    findings.push_back({.code = Code::AnalysisIncomplete,
                        .severity = Severity::Note,
                        .message = "some sizes could give away the values of your inputs, so this report rounds those "
                                   "sizes, and the counts that follow from them, up to a power of two",
                        .help = "the verdict holds"});
  }
  report.settings = evidence.request.settings;
  if (!report.has_test_model()) report.fusions = find_fusions(evidence);
  if (policy.notes_fusion) std::ranges::copy(fusion_findings(report), back_inserter(findings));
  if (evidence.engine) judge_engine(machine, evidence, report, findings);
  report.summary = report.has_test_model() ? readiness_text(report, findings) : summary_text(report, working);
  if (evidence.watched && evidence.plan.predicts && !evidence.seen.load_error.empty())
    report.summary = "would not load with CUDA";
  if (evidence.watched && report.verdict == Verdict::Emulated && report.placement == Placement::Unknown) {
    report.summary = fmt("was loaded with {}, whose device is really the CPU, and where its nodes went is unknown",
                         join(provider_order.accelerators, " and "));
  }
  for (const ProviderChoice& choice : evidence.request.providers) {
    if (!choice.options.empty()) report.options.push_back(choice_text(choice));
  }
  report.sm = evidence.plan.sm;
  report.lacks_code_for_sm = report.sm && std::ranges::contains(findings, Code::GpuArchUnsupported, &Finding::code);
  if (report.lacks_code_for_sm)
    report.summary = fmt("would fail to run on SM {}, for which this build has no code", *report.sm);
  findings = in_reading_order(findings);
  return report;
}

/// A finding that several sessions have is listed once, with its effects.
void merge_into(Findings& all, Findings findings, size_t session) {
  size_t next = all.size();
  for (Finding& finding : findings) {
    auto place = std::ranges::find_if(all, [&](const Finding& other) {
      return std::tie(other.code, other.message, other.severity, other.caused_by, other.evidence) ==
                 std::tie(finding.code, finding.message, finding.severity, finding.caused_by, finding.evidence) &&
             !has(other.sessions, session);
    });
    if (place == all.end())
      place =
          all.insert(finding.caused_by ? all.begin() + static_cast<ptrdiff_t>(next) : all.end(), std::move(finding));
    place->sessions.push_back(session);
    next = static_cast<size_t>(place - all.begin()) + 1;
  }
}

/// Each model of a config has a threshold of its own.
Policy policy_for(const Evidence& evidence, size_t session, Policy policy) {
  const std::optional<Watched>& watched = evidence.sessions[session].watched;
  if (watched && watched->listed) policy.max_cpu_nodes = watched->listed->max_cpu_nodes.value_or(policy.max_cpu_nodes);
  if (!evidence.gate) return policy;
  for (const Candidate& candidate : evidence.gate->candidates) {
    if (std::ranges::contains(candidate.parts, session, &Candidate::Part::session))
      policy.max_cpu_nodes = candidate.budget.max_cpu_nodes.value_or(0);
  }
  return policy;
}

void add_tuning(const Tuning& tuning, Report& report) {
  report.tuning = tuning;
  if (tuning.obstacle.empty()) return;
  report.findings.push_back({.code = Code::NotTuned,
                             .severity = Severity::Warning,
                             .message = "no setting was tried, because " + tuning.obstacle,
                             .help = "fix that first",
                             .sessions = {0}});
}

/// The gravest causes first, each still with its effects behind it.
Findings gravest_first(const Findings& findings) {
  Findings sorted;
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Note}) {
    bool is_wanted = severity == Severity::Error;
    for (const Finding& finding : findings) {
      if (!finding.caused_by) is_wanted = finding.severity == severity;
      if (is_wanted) sorted.push_back(finding);
    }
  }
  return sorted;
}

/// An error such as a crash stands for what it left unknown. Allowing it does not allow that.
void add_effects_of_allowed(Report& report) {
  for (size_t index = 0; index < report.sessions.size(); ++index) {
    const SessionReport& session = report.sessions[index];
    const bool is_placed = session.placement != Placement::Unknown;
    if (session.verdict != Verdict::Unproven || (is_placed && session.basis == Basis::Predicted)) continue;
    Findings own;
    std::ranges::copy_if(report.findings, std::back_inserter(own), [&](const Finding& finding) {
      return has(finding.sessions, index) &&
             (finding.severity == Severity::Error ||
              is_one_of(finding.code, {Code::PlacementUnknown, Code::HardwareUnproven}));
    });
    const auto is_allowed_error = [&](const Finding& finding) {
      return finding.severity == Severity::Error && has(report.policy.allow, finding.code);
    };
    if (own.empty() || !std::ranges::all_of(own, is_allowed_error)) continue;
    report.findings.push_back({.code = is_placed ? Code::HardwareUnproven : Code::PlacementUnknown,
                               .severity = Severity::Warning,
                               .message = fmt("{} is allowed, but it leaves unknown where the model runs", own[0].code),
                               .help = "fix that first",
                               .sessions = {index}});
  }
}

/// Advice to allow a finding is always the last sentence of its help.
void drop_advice_to_allow(Finding& finding) {
  std::string& help = finding.help;
  if (!help.ends_with(fmt("`--allow {}`", finding.code)) && !help.ends_with(fmt("`allow = [\"{}\"]`", finding.code)))
    return;
  const size_t last = help.rfind(". ");
  help = last == std::string::npos ? "nothing to do: you have allowed this finding" : help.substr(0, last);
}

}  // namespace

Report judge(Evidence evidence, Policy policy) {
  drop_private_data(evidence);
  Report report{.command = evidence.command,
                .environment = evidence.log || evidence.image || evidence.deployment ? std::nullopt
                                                                                     : std::optional(evidence.machine),
                .policy = std::move(policy)};
  report.policy.notes_fusion |= evidence.tuning.has_value();
  for (const SessionEvidence& session : evidence.sessions) {
    Machine machine = evidence.machine;
    if (session.watched) machine.variables = session.watched->variables;
    Findings findings;
    report.sessions.push_back(
        judge_session(machine, session, policy_for(evidence, report.sessions.size(), report.policy), findings));
    merge_into(report.findings, std::move(findings), report.sessions.size() - 1);
  }
  report.generations = evidence.generations;
  // With these figures, the advice to measure them is spent.
  if (!report.generations.empty())
    std::erase_if(report.findings, [](const Finding& finding) { return finding.code == Code::CacheOnHost; });
  report.fix = evidence.fix;
  for (const SessionEvidence& session : evidence.unfixed) {
    Findings cured;
    report.unfixed.push_back(judge_session(evidence.machine, session, report.policy, cured));
  }
  add_subjects(evidence, report);
  if (evidence.gate) add_admission(evidence, report);
  if (evidence.tuning) add_tuning(*evidence.tuning, report);
  if (evidence.prebuild) add_prebuild(*evidence.prebuild, report);
  if (evidence.image) judge_image(*evidence.image, report);
  if (evidence.deployment) judge_deployment(*evidence.deployment, report);
  if (report.image || evidence.command == Command::Bench || evidence.gate || evidence.prebuild ||
      !evidence.pipelines.empty())
    report.findings = gravest_first(report.findings);
  if (evidence.watch) {
    std::ranges::move(application_findings(*evidence.watch, evidence, report), back_inserter(report.findings));
    report.findings = gravest_first(report.findings);
    report.application = evidence.watch->application;
  }
  if (evidence.log) {
    report.log = {evidence.log->name, evidence.log->lines};
    report.findings = in_reading_order(log_findings(*evidence.log));
  }
  if (evidence.lacks_runtime) {
    report.findings.push_back(
        {.code = Code::RuntimeMissing,
         .message = "there is no ONNX Runtime here, so no provider could be tried",
         .help = "install the build for your GPU, or give the one that your application uses with --runtime"});
  }
  report.evidence = std::move(evidence);
  apply_allowances(report);
  return report;
}

bool must_stop(const Report& report) {
  if (!report.policy.is_strict || report.status != Status::Failed) return false;
  // A run that fails hands on no result, and any client may be able to bring one about.
  Evidence evidence = report.evidence;
  for (SessionEvidence& session : evidence.sessions) {
    if (!session.watched || !session.seen.run_failure) continue;
    session.seen.run_failure.reset();
    session.watched->is_failing = false;
  }
  return judge(std::move(evidence), report.policy).status == Status::Failed;
}

Status status_of(const std::vector<Finding>& findings, const Policy& policy) {
  std::vector<Status> reached;
  for (const Finding& finding : findings) {
    const Status own = row_of(finding.code).status;
    if (finding.allowed && own != Status::BadInput) continue;
    if (finding.code == Code::ModelNotSeen && finding.severity == Severity::Note) continue;
    reached.push_back(own);
    const bool may_be_on_cpu =
        is_one_of(finding.code, {Code::ProviderNotRequested, Code::NoAccelerator, Code::PlacementUnknown});
    if (finding.severity == Severity::Error || (policy.is_strict && may_be_on_cpu)) reached.push_back(Status::Failed);
  }
  for (const Status status : {Status::BadInput, Status::Failed, Status::Undecided}) {
    if (has(reached, status)) return status;
  }
  return Status::Passed;
}

void apply_allowances(Report& report) {
  if (!report.admission && !report.application) add_effects_of_allowed(report);
  for (Finding& finding : report.findings) {
    finding.allowed = has(report.policy.allow, finding.code);
    if (finding.allowed) drop_advice_to_allow(finding);
  }
  report.status = status_of(report.findings, report.policy);
  if (report.application && report.application->was_stopped) report.status = Status::Failed;
}

}  // namespace whereran::rules
