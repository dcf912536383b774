#include "catalog/providers.hpp"
#include "rules/findings.hpp"

namespace whereran {
namespace {

bool has_gpu_of(const Machine& machine, std::string_view vendor) {
  return std::ranges::contains(machine.gpus, vendor, &Gpu::vendor);
}

/// Python's builds of ORT share one folder, so the old one goes first. A plugin is installed beside it.
std::string how_to_install(const RuntimeLocation& runtime, const Provider& provider) {
  if (provider.entry == Entry::NotOnLinux)
    return fmt("whereran cannot start {}: it runs only on Linux x86-64", provider.id);
  if (provider.package.empty()) return fmt("give --runtime a build of ONNX Runtime that has {}", provider.id);
  if (runtime.from_conda && provider.id == "cuda") return "`conda install -c conda-forge 'onnxruntime=*=*cuda*'`";
  if (runtime.interpreter.empty() || runtime.from_conda) {
    return fmt("give --runtime a build that has {}, such as a venv with {}", provider.id, provider.package);
  }
  const std::string pip = shell_quote(runtime.interpreter) + " -m pip";
  if (provider.package.contains("-ep-")) return fmt("`{} install {}`", pip, provider.package);
  return fmt("`{0} uninstall -y onnxruntime {1}`, then `{0} install {1}`", pip, provider.package);
}

Finding no_accelerator(const Case& session) {
  const RuntimeLocation& runtime = session.evidence.request.runtime;
  Finding finding{.code = "no-accelerator",
                  .message = fmt("this build of ONNX Runtime {} ships no GPU provider",
                                 session.report.runtime.version.value_or("")),
                  .evidence = {{"built in", join(session.report.built_in)}}};
  for (const Gpu& gpu : session.machine.gpus) finding.evidence.push_back({"GPU", gpu.name});
  if (session.machine.gpus.empty()) finding.evidence.push_back({"GPU", "none was found on this machine"});
  // WebGPU suits any vendor, so there always is one.
  const Provider& fitting = *std::ranges::find_if(providers(), [&](const Provider& provider) {
    return !provider.package.empty() && (provider.vendor.empty() || has_gpu_of(session.machine, provider.vendor));
  });
  finding.help = session.machine.gpus.empty() ? "on a machine with a GPU, install a GPU build such as onnxruntime-gpu"
                                              : how_to_install(runtime, fitting);
  finding.help += ". If the CPU is what you want, say --provider cpu";
  return finding;
}

Finding not_in_build(const Case& session, const ProviderAttempt& attempt) {
  const RuntimeLocation& runtime = session.evidence.request.runtime;
  const std::string& id = attempt.choice.id;
  const Provider* provider = find_provider(id);
  Finding finding{.code = "provider-not-built", .help = provider != nullptr ? how_to_install(runtime, *provider) : ""};
  const std::string version = session.report.runtime.version.value_or("");
  if (attempt.outcome == Load::NotBuilt) {
    finding.message = fmt("this build of ONNX Runtime {} has no {} provider", version, id);
    finding.evidence.push_back({"built in", join(session.report.built_in)});
    return finding;
  }
  finding.message = fmt("ONNX Runtime {} lists {}, but that provider's library is not installed with it", version, id);
  if (runtime.library.contains("onnxruntime-node")) {
    finding.help = "onnxruntime-node downloads it in its install script: install it again, without --ignore-scripts";
  }
  return finding;
}

Finding failure(const Case& session, const ProviderAttempt& attempt) {
  const bool refused = attempt.outcome == Load::RefusedModel;
  const std::string subject = attempt.choice.id + (refused ? " loads, but refuses this model" : " cannot load");
  Finding finding =
      finding_for_fault(session.machine, subject, attempt.messages)
          .value_or(Finding{.code = "provider-load-failed",
                            .message = attempt.messages.empty() ? subject : subject + ": " + attempt.messages[0],
                            .help = refused ? "change what its message names, or try a newer runtime"
                                            : "check that its GPU and driver are there, and that this "
                                              "process may use them"});
  if (!attempt.plugin.empty()) finding.evidence.push_back({"plugin", attempt.plugin});
  return finding;
}

/// When whereran chooses, it also tries providers for GPUs that the machine may not have.
bool was_only_a_guess(const Case& session, const ProviderAttempt& attempt) {
  const Provider* provider = find_provider(attempt.choice.id);
  return session.report.automatic && attempt.outcome == Load::Failed && !session.lineup.accelerators.empty() &&
         provider != nullptr && !has_gpu_of(session.machine, provider->vendor);
}

void add_ignored_options(const ProviderChoice& choice, Findings& findings) {
  const Strings known = known_option_keys(choice.id);
  for (const auto& [key, value] : choice.options) {
    if (known.empty() || has(known, key)) continue;
    findings.push_back(
        {.code = "option-ignored",
         .severity = Severity::Warning,
         .message = fmt("{} has no option {} that whereran knows of, and ignores unknown ones", choice.id, key),
         .help = suggest(key, known, "its options are " + join(known))});
  }
}

}  // namespace

void add_provider_findings(const Case& session, Findings& findings) {
  const Lineup& lineup = session.lineup;
  if (session.report.automatic && session.report.verdict == Verdict::Cpu) findings.push_back(no_accelerator(session));
  for (const ProviderAttempt& attempt : session.evidence.seen.attempts) {
    if (!attempt.outcome || attempt.outcome == Load::Loaded) continue;
    const bool is_absent = attempt.outcome == Load::NotBuilt || attempt.outcome == Load::NotShipped;
    Finding finding = is_absent ? not_in_build(session, attempt) : failure(session, attempt);
    for (const auto& message : attempt.messages) {
      if (!finding.message.ends_with(message)) finding.evidence.push_back({"ORT said", message});
    }
    if (was_only_a_guess(session, attempt)) {
      finding.severity = Severity::Note;
      finding.help = fmt("nothing to do: this machine has no GPU for {}", attempt.choice.id);
    }
    findings.push_back(std::move(finding));
  }
  if (!lineup.behind_cpu.empty()) {
    findings.push_back(
        {.code = "provider-order",
         .severity = lineup.cpu_comes_first() ? Severity::Error : Severity::Warning,
         .message = fmt("the CPU is listed before {}, so it takes every node that it can run", join(lineup.behind_cpu)),
         .evidence = {{"order", join(lineup.active)}},
         .help = "list the CPU last, or leave it out"});
  }
  for (const ProviderChoice& choice : session.evidence.request.providers) add_ignored_options(choice, findings);
  for (const auto& [name, value] : session.machine.variables) {
    if (!name.starts_with("ORT_TENSORRT_") || !has(lineup.accelerators, "tensorrt")) continue;
    findings.push_back(
        {.code = "option-ignored",
         .severity = Severity::Warning,
         .message = fmt("{} applies only to a program that gives TensorRT no options, and not to this check", name),
         .help = fmt("give it as an option: `--provider {}`",
                     shell_quote(fmt("tensorrt:trt_{}={}", lower(name.substr(13)), value)))});
  }
}

}  // namespace whereran
