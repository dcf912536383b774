// What only a running application shows.

#include "catalog/ort_messages.hpp"
#include "rules/session/findings.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline session {
namespace {

/// Fewer could be a reload, or a pool of sessions.
constexpr uint64_t kManyRemade = 4;
constexpr uint64_t kManyInAProcess = 32;
constexpr double kLargeLoadingShare = 0.1;
constexpr uint64_t kManyShapes = 8;

std::optional<Code> first_root_error(const Findings& findings) {
  const auto found = std::ranges::find_if(findings, &Finding::is_root_error);
  return found == findings.end() ? std::nullopt : std::optional(found->code);
}

bool is_python(const SessionCase& session) { return !session.evidence.request.runtime.interpreter.empty(); }

Finding only_on_the_cpu_so_far() {
  return {.code = Code::ModelNotSeen,
          .severity = Severity::Warning,
          .message = "this model must be accelerated, and its only session has just the CPU and has not run",
          .help =
              "check how the application chooses its providers. If that session only reads the model's inputs, "
              "release it afterwards"};
}

Finding not_requested(const SessionCase& session, const Watched& watched, const Strings& usable) {
  const std::string& id = usable[0];
  const Provider* provider = find_provider(id);
  const bool is_plugin = !has(session.report.built_in, id);
  const bool was_tried = watched.usable.has_value();
  Finding finding{.code = Code::ProviderNotRequested,
                  .severity = was_tried && watched.usable->empty() ? Severity::Note : Severity::Warning,
                  .message = watched.request_is_unknown
                                 ? "the session has only the CPU"
                                 : "the application asked for no provider, so ORT gave it the CPU"};
  if (finding.severity == Severity::Note) {
    finding.evidence.push_back({"built in", fmt("{}, which would not load here", join(usable))});
    finding.help = "`whereran doctor` says why";
  } else {
    finding.evidence.push_back({was_tried ? "loads here" : "built in", join(usable)});
    finding.help = is_python(session) && provider != nullptr && !is_plugin
                       ? fmt("pass `providers=[\"{}\"]` to InferenceSession", provider->ort_name)
                       : fmt("{}add {} to the session's options", is_plugin ? "register its plugin, and " : "", id);
  }
  finding.help += ". If you want the CPU: `--allow provider-not-requested`";
  return finding;
}

Finding switched(const SessionCase& session, const Watched& watched, const Findings& earlier) {
  Strings lost = session.provider_order.wanted;
  std::erase_if(lost, [&](const std::string& id) { return has(session.provider_order.active, id); });
  Finding finding{
      .code = Code::ProviderSwitched,
      .severity = lost.empty() ? Severity::Warning : Severity::Error,
      .message =
          fmt("after an error {}, {} made the session again {}",
              watched.switched == Switch::InRun ? "in a run" : "as it was made",
              is_python(session) ? "Python" : "the application", lost.empty() ? "on the CPU" : "without " + join(lost)),
      .evidence = {{"the error", watched.switched_by}},
      .help =
          is_python(session)
              ? "fix that error. To get an exception instead of a fallback, pass enable_fallback=0 to InferenceSession"
              : "fix that error"};
  if (!lost.empty()) finding.caused_by = first_root_error(earlier);
  const auto is_quoted = [&](const Finding& other) {
    return other.message.contains(watched.switched_by) ||
           std::ranges::contains(other.evidence, watched.switched_by, &Fact::text);
  };
  if (finding.caused_by && std::ranges::any_of(earlier, is_quoted)) finding.evidence.clear();
  return finding;
}

std::optional<Finding> used_after_fork(const SessionCase& session, const Watched& watched) {
  const bool has_gpu_provider = !std::ranges::all_of(session.provider_order.accelerators, runs_on_cpu);
  // With one thread there is no pool to lose.
  if (!watched.alike.ran_after_fork || (!has_gpu_provider && watched.threads == 1)) return std::nullopt;
  return Finding{.code = Code::ForkedAfterInit,
                 .severity = has_gpu_provider ? Severity::Error : Severity::Warning,
                 .message = fmt("a session that was made before a fork was run after it, and {} not survive a fork",
                                has_gpu_provider ? "a GPU's driver does" : "ORT's threads do"),
                 .help = "create the session in each worker, after the fork, or start workers with spawn"};
}

/// What the application does to its process that would keep a real CUDA from starting.
std::optional<Finding> would_not_start(const SessionCase& session, const Watched& watched) {
  if (!session.evidence.plan.predicts) return std::nullopt;
  if (watched.follows_cuda_in_parent) {
    return Finding{.code = Code::ForkedAfterInit,
                   .message = "CUDA would not start in this process, which was forked after its parent had used CUDA",
                   .help = "make no session on CUDA before the fork, or start workers with spawn"};
  }
  const std::string name = "CUDA_VISIBLE_DEVICES";
  const auto value = watched.variables.find(name);
  if (value == watched.variables.end() || !hides_every_gpu(value->second)) return std::nullopt;
  return Finding{.code = Code::DevicesHidden,
                 .message = fmt("{}=\"{}\" would hide every GPU from this session", name, value->second),
                 .help = "the application sets that variable itself, so change that"};
}

std::optional<Finding> captured_from_host(const SessionCase& session, const Alike& alike) {
  const SessionSpec& request = session.evidence.request;
  if (!alike.ran_from_host || alike.runs == 0 || session.provider_order.accelerators.empty() ||
      !captures_graph(request.providers, request.session_config))
    return std::nullopt;
  const std::string_view key = descriptor_of(session.provider_order.accelerators[0]).keys.graph_id;
  return Finding{.code = Code::OutputsUnchecked,
                 .severity = Severity::Warning,
                 .message =
                     "graph capture is on, and a run had inputs in the CPU's memory. A captured graph does not "
                     "read those, so its outputs may be wrong",
                 .help = fmt("bind every input and output on the device, or turn graph capture off{}",
                             key.empty() ? "" : fmt(". If those runs set {} to -1: `--allow outputs-unchecked`", key))};
}

/// A client may be the cause, so this is no error.
std::optional<Finding> serves_nothing(const SessionCase& session, const Watched& watched) {
  if (!watched.keeps_failing || session.evidence.seen.run_failure || session.provider_order.accelerators.empty())
    return std::nullopt;
  return Finding{.code = Code::ModelNotSeen,
                 .severity = Severity::Warning,
                 .message = "the session's latest runs have all failed, so the accelerator is not serving the requests",
                 .help = "check whether the application answers them in another way, such as with a model on the CPU"};
}

std::optional<Finding> unseen_sizes(const SessionCase& session, const Alike& alike) {
  if (!alike.has_unseen_sizes || session.report.placement != Placement::Full || !depends_on_sizes(session.evidence))
    return std::nullopt;
  return Finding{.code = Code::AnalysisIncomplete,
                 .severity = Severity::Note,
                 .message =
                     "the work on the CPU is harmless only while the inputs are small, and whereran did not see "
                     "the sizes of every run",
                 .help = "run `whereran check MODEL` with the largest sizes that you serve"};
}

std::optional<Finding> unpredicted(const SessionCase& session, const Watched& watched) {
  if (watched.unpredicted.empty()) return std::nullopt;
  const bool has_cuda = session.evidence.plan.predicts;
  return Finding{.code = has_cuda ? Code::AnalysisIncomplete : Code::PlacementUnknown,
                 .severity = has_cuda ? Severity::Note : Severity::Warning,
                 .message = fmt("the session asked for {}, which cannot be predicted{}", join(watched.unpredicted),
                                has_cuda ? ", so this is the placement on CUDA without it" : ""),
                 .help = "only a run on a GPU shows what that provider takes"};
}

std::optional<Finding> churn(const Alike& alike) {
  const bool is_often = alike.remade >= kManyRemade || alike.most_in_a_process >= kManyInAProcess;
  if (!is_often || alike.loading_ms < kLargeLoadingShare * alike.running_ms) return std::nullopt;
  return Finding{.code = Code::SessionChurn,
                 .severity = Severity::Warning,
                 .message = fmt("the same session was made {} times, for {}", count_text(alike.sessions),
                                counted(alike.runs, "run")),
                 .evidence = {{"loading", time_text(alike.loading_ms)}, {"running", time_text(alike.running_ms)}},
                 .help = "create the session once, and reuse it: threads can share one session"};
}

std::optional<Finding> changing_shapes(const SessionCase& session, const Alike& alike) {
  if (alike.shapes < kManyShapes || alike.is_decoder) return std::nullopt;
  const auto plans_for_shapes = [](const NodeResult& node) {
    return !runs_on_cpu(node.provider) && (compiles(node.provider) || node.op.contains("Conv"));
  };
  const bool is_costly = std::ranges::any_of(session.report.nodes, plans_for_shapes);
  Finding finding{
      .code = Code::ShapesChanging,
      .severity = is_costly ? Severity::Warning : Severity::Note,
      .message =
          fmt("the session's inputs came in at least {} different shapes, and for each new shape {}", alike.shapes,
              is_costly ? "the provider may search for kernels, or compile" : "ORT plans its memory again"),
      .help = is_costly ? "pad or resize the inputs to a few sizes, and run each size once at start-up"
                        : "if latency is uneven, pad the inputs to a few sizes"};
  for (const auto& example : alike.shape_examples) finding.evidence.push_back({"such as", example});
  return finding;
}

std::optional<Finding> failed_runs(const SessionCase& session, const Alike& alike) {
  if (alike.failed_runs == 0 || session.evidence.seen.run_failure) return std::nullopt;
  return Finding{
      .code = Code::RunFailed,
      .severity = alike.runs == 0 ? Severity::Warning : Severity::Note,
      .message = fmt("{} of {} failed", count_text(alike.failed_runs), counted(alike.failed_runs + alike.runs, "run")),
      .evidence = {{"ORT said", alike.last_error}},
      .help = "nothing in that message points at a provider, so look at the inputs"};
}

}  // namespace

std::optional<Finding> forked_before_loading(const SessionCase& session, const ProviderAttempt& attempt) {
  const auto is_uninitialised = [](const std::string& text) {
    return classify_message(text) == Fault::CudaNotInitialised;
  };
  const auto& watched = session.evidence.watched;
  if (!watched || !watched->is_forked || std::ranges::none_of(attempt.messages, is_uninitialised)) return std::nullopt;
  return Finding{
      .code = Code::ForkedAfterInit,
      .message = fmt("{} cannot start in a process that was forked after CUDA had started", attempt.choice.id),
      .help = "do not use CUDA before the fork, not even through torch, or start workers with spawn"};
}

void add_request_findings(const SessionCase& session, Findings& findings) {
  const Watched& watched = *session.evidence.watched;
  if (watched.switched) findings.push_back(switched(session, watched, findings));
  if (session.report.verdict != Verdict::Cpu || session.report.active.empty()) return;
  if (watched.listed && !is_required(session)) return;
  const bool asked_for_none = session.evidence.seen.attempts.empty();
  Strings offered = watched.usable.value_or(Strings{});
  for (const Provider& provider : providers()) {
    const std::string id(provider.id);
    const bool is_there = has(session.report.built_in, id) || session.evidence.request.runtime.plugins.contains(id);
    if (is_there && provider.automatic_rank > 0 && (!watched.usable || watched.usable->empty())) offered.push_back(id);
  }
  // An accelerated session may follow, if the runtime can make one.
  if (watched.is_unused && !offered.empty() && (session.policy.is_strict || is_required(session))) {
    if (watched.is_only_session && is_required(session)) findings.push_back(only_on_the_cpu_so_far());
    return;
  }
  if (watched.is_under_prediction && !is_required(session) && has(offered, kPredictable)) {
    // As with a GPU, --strict lets an application keep a small model on the CPU.
    if (!watched.unpredicted.empty() || (session.policy.is_strict && !asked_for_none)) return;
    findings.push_back(
        {.code = Code::ProviderNotRequested,
         .severity = Severity::Warning,
         .message = "this session did not ask for CUDA, so it would run on the CPU with a GPU too",
         .help =
             "check how the application chooses its providers. If you want the CPU: `--allow provider-not-requested`"});
  } else if (is_required(session)) {
    findings.push_back({.code = Code::ProviderNotRequested,
                        .message = "this model must be accelerated, and the application gave it only the CPU",
                        .evidence = {{"built in", join(session.report.built_in)}},
                        .help = "check how the application chooses its providers, and which runtime it loads. If you "
                                "want the CPU: `--allow provider-not-requested`"});
  } else if (!offered.empty() && asked_for_none)
    findings.push_back(not_requested(session, watched, offered));
  // Many programs ask for the CPU only because the build lists nothing else.
  if (offered.empty() && (asked_for_none || has_gpu(session.machine))) findings.push_back(no_accelerator(session));
}

void add_usage_findings(const SessionCase& session, Findings& findings) {
  if (!session.evidence.watched) return;
  const Watched& watched = *session.evidence.watched;
  for (const auto& finding :
       {used_after_fork(session, watched), would_not_start(session, watched),
        captured_from_host(session, watched.alike), churn(watched.alike), changing_shapes(session, watched.alike),
        failed_runs(session, watched.alike), unpredicted(session, watched), serves_nothing(session, watched),
        unseen_sizes(session, watched.alike)}) {
    if (finding) findings.push_back(*finding);
  }
}

}  // namespace whereran::rules::inline session
