#include <fcntl.h>

#include <filesystem>

#include "commands/arguments.hpp"
#include "commands/config.hpp"
#include "commands/console.hpp"
#include "gate/budgets.hpp"
#include "gate/digest.hpp"
#include "gate/lock_file.hpp"
#include "rules/judge.hpp"
#include "rules/phrases.hpp"
#include "rules/pins.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/units.hpp"
#include "watch/listed_models.hpp"
#include "watch/metrics_server.hpp"

namespace whereran {
namespace {

constexpr const char* kDefaultConfig = "whereran.toml";

Candidate candidate_of(const ConfiguredModel& model, size_t first_session) {
  Candidate candidate{.path = printable(model.path), .budget = model.budget};
  // A lock holds no absolute path.
  const std::string typed = std::filesystem::path(model.path).lexically_normal();
  const std::string path =
      typed.starts_with('/') ? last_names(typed, 1) : typed.substr(0, typed.find_last_not_of('/') + 1);
  for (const Target::Part& part : model.target.parts) {
    const std::string& name = part.entrant.name;
    candidate.parts.push_back(
        {first_session++, printable(name.empty() ? path : fmt("{}/{}", path, name)), "", part.entrant.runs_in_a_pass});
  }
  return candidate;
}

/// A worker speaks of flags, and a config has keys.
std::string in_keys(std::string text) {
  for (const auto& [flag, key] : {std::pair{"--shape", "shapes"},
                                  {"--dim", "dims"},
                                  {"--inputs", "inputs"},
                                  {"--provider:", "providers:"},
                                  {"--custom-ops", "custom_ops"}})
    text = replace_all(std::move(text), flag, key);
  return text;
}

/// Every worker has ended when this returns, and so has let go of the devices.
Report admit(const Config& config, GateEvidence gate, const ReportFlags& flags) {
  std::vector<Target> targets;
  size_t sessions = 0;
  for (const ConfiguredModel& model : config.models) {
    gate.candidates.push_back(candidate_of(model, sessions));
    sessions += targets.emplace_back(model.target).parts.size();
    for (Target::Part& part : targets.back().parts) part.request.is_for_lock = gate.is_locking;
    for (size_t i = 0; (gate.pins || gate.is_locking) && i < model.target.parts.size(); ++i)
      gate.candidates.back().parts[i].sha256 = model_sha256(model.target.parts[i].request.model);
  }
  gate.rules = config.rules;
  const Policy policy = parse_policy(flags, {.allow = config.allow});
  Evidence evidence;
  try {
    evidence = collect(targets, config.session, flags).evidence;
  } catch (const InputError& error) {
    throw InputError(in_keys(error.what()), in_keys(error.help()));
  }
  honour_interrupt();
  evidence.command = gate.is_locking ? Command::Lock : Command::Gate;
  evidence.gate = std::move(gate);
  evidence.gate->stopped_early = true;
  Report report = judge(evidence, policy);
  if (report.status != Status::Failed && report.status != Status::BadInput) {
    evidence.gate->stopped_early = false;
    Progress progress;
    try_budgets(evidence, [&](const std::string& text) { progress.show(text); });
    report = judge(std::move(evidence), policy);
  }
  honour_interrupt();
  report.version = WHERERAN_VERSION;
  return report;
}

Config load_config(const GateFlags& gate, const SessionFlags& session) {
  const std::string path = gate.config.value_or(kDefaultConfig);
  if (!exists(path)) throw InputError(fmt("the config {} does not exist", path), "`whereran lock MODEL` writes one");
  Config config = parse_config(TomlTable::read(path), path, session.timeout);
  if (!session.runtimes.empty()) config.session.runtimes = session.runtimes;
  return config;
}

/// Kubernetes mounts the file, so it is written in place. It keeps 4,096 bytes.
void write_termination_log(const GateFlags& gate, const std::string& text) {
  const Descriptor file(open(gate.termination_log.value_or("/dev/termination-log").c_str(),
                             O_WRONLY | O_TRUNC | O_NONBLOCK | O_CLOEXEC | (gate.termination_log ? O_CREAT : 0), 0644));
  const bool is_written =
      file && write_all(file.get(), text.size() <= 4096 ? text : text.substr(0, text.rfind('\n', 4095) + 1));
  if (!is_written && gate.termination_log)
    print_error(fmt("--termination-log: cannot write {}: {}", *gate.termination_log, system_error_text()), "");
}

std::optional<Locked> locked_as(const GateEvidence& gate, const std::string& path) {
  if (!gate.pins) return std::nullopt;
  const auto pin = std::ranges::find(*gate.pins, path, &Pin::path);
  if (pin == gate.pins->end()) return std::nullopt;
  return Locked{.file = shortened(gate.lock_file),
                .runtime = pin->runtime,
                .libraries = pin->libraries,
                .hardware = pin->hardware,
                .runtime_hold = gate.rules.runtime,
                .libraries_hold = gate.rules.libraries};
}

std::vector<ListedFiles> admitted_models(const Config& config, const Report& report) {
  const GateEvidence& gate = report.evidence.gate.value();
  std::vector<ListedFiles> listed;
  for (size_t model = 0; model < gate.candidates.size(); ++model) {
    const Candidate& candidate = gate.candidates[model];
    for (size_t i = 0; i < candidate.parts.size(); ++i) {
      const Candidate::Part& part = candidate.parts[i];
      const SessionReport& session = report.sessions[part.session];
      const CheckRequest& request = config.models[model].target.parts[i].request;
      listed.push_back({{.name = part.path,
                         .is_required = session.verdict != Verdict::Cpu && session.verdict != Verdict::Fallback,
                         .max_cpu_nodes = candidate.budget.max_cpu_nodes.value_or(0),
                         .providers = session.active,
                         .locked = locked_as(gate, part.path)},
                        {request.model}});
      const CheckRequest& checked = report.evidence.sessions[part.session].request;
      for (const auto& path : {checked.model, checked.source}) {
        if (is_file(path)) add_unique(listed.back().paths, path);
      }
    }
  }
  return listed;
}

[[noreturn]] void watch_admitted(const GateFlags& gate, const Config& config, const ReportFlags& flags, Report report) {
  const Policy policy{.allow = report.policy.allow, .is_strict = true};
  const std::vector<ListedFiles> listed = admitted_models(config, std::exchange(report, {}));
  ignore_write_signals();
  watch_service({.command = gate.command, .metrics = gate.metrics}, policy, listed,
                config.models[0].target.parts[0].request.timeout_seconds,
                {.json = flags.json, .verbose = flags.verbose});
}

Status pass_gate(const GateFlags& gate, const SessionFlags& session, const ReportFlags& flags) {
  if (gate.watches && gate.command.empty())
    throw InputError("--watch needs a command", "try `whereran gate --watch -- python app.py`");
  if (gate.metrics) parse_address(*gate.metrics);
  if (gate.metrics && !gate.watches) throw InputError("--metrics needs --watch");
  if (!gate.command.empty() && !find_program(gate.command[0]))
    throw InputError(fmt("cannot run {}: it is not a program, or not on PATH", gate.command[0]),
                     "give the service's command. The models come from the config, which `whereran lock MODEL` writes");
  const Config config = load_config(gate, session);
  GateEvidence asked;
  if (config.names_lock || exists(config.lock)) asked = {.lock_file = config.lock, .pins = read_lock(config.lock)};
  Report report = admit(config, std::move(asked), flags);
  if (report.status != Status::Passed) write_termination_log(gate, render_terminal(report, {}));
  deliver(report, flags, flags.json && gate.command.empty() ? STDOUT_FILENO : STDERR_FILENO);
  if (report.status != Status::Passed || gate.command.empty()) return report.status;
  restore_signals();
  honour_interrupt();
  if (gate.watches) watch_admitted(gate, config, flags, std::move(report));
  execute(gate.command);
  throw InputError(fmt("cannot run {}: {}", gate.command[0], system_error_text()));
}

/// Those that loaded, if none were asked for, so that the gate asks for them.
std::vector<Strings> providers_to_pin(const SessionFlags& session, const Report& report) {
  std::vector<Strings> providers;
  for (const Candidate& candidate : report.evidence.gate->candidates) {
    Strings& own = providers.emplace_back(session.providers);
    for (const ProviderAttempt& attempt : report.evidence.sessions[candidate.parts[0].session].seen.attempts) {
      if (session.providers.empty() && attempt.outcome == Load::Loaded) own.push_back(choice_text(attempt.choice));
    }
  }
  return providers;
}

}  // namespace

Status run_gate(const GateFlags& gate, const SessionFlags& session, const ReportFlags& flags) {
  try {
    return pass_gate(gate, session, flags);
  } catch (const std::exception& error) {
    write_termination_log(gate, fmt("REFUSED  {}\n", printable(error.what())));
    throw;
  }
}

Status run_lock(const GateFlags& gate, const SessionFlags& session, const ReportFlags& flags) {
  const std::string path = gate.config.value_or(kDefaultConfig);
  const bool is_new = !exists(path) && !gate.models.empty();
  if (session.runtimes.size() > 1) throw InputError("--runtime: a lock is for one");
  const bool has_settings = session.preload || session.seed || session.tolerance || session.prebuilt ||
                            flags.max_cpu_nodes ||
                            std::ranges::any_of(std::array{session.providers, session.provider_libraries,
                                                           session.custom_ops, session.session_config, session.settings,
                                                           session.shapes, session.dims, session.inputs, flags.allow},
                                                [](const Strings& values) { return !values.empty(); });
  if (is_new) {
    require_writable(path);
    SessionFlags own = session;
    for (const auto& model : gate.models) {
      own.model = model;
      const CheckRequest request = parse_request(own);
      read_target(request, {request.inputs});
    }
  }
  const Config config = is_new
                            ? parse_config(TomlTable::parse(config_text(path, gate.models, session, flags, {}), path),
                                           path, session.timeout)
                            : load_config(gate, session);
  const auto is_configured = [&](const std::string& model) {
    return std::ranges::any_of(config.models, [&](const ConfiguredModel& own) {
      return real_path(model) ==
             real_path(own.target.pipeline ? own.target.pipeline->folder : own.target.parts[0].request.model);
    });
  };
  if (!is_new && (has_settings || !std::ranges::all_of(gate.models, is_configured))) {
    throw InputError(fmt("{} exists, so the models and their settings come from there", path),
                     "edit it and run `whereran lock` alone, or name a new one with --config");
  }
  if (base_name(config.lock) == base_name(path) &&
      real_path(parent_folder(config.lock)) == real_path(parent_folder(path)))
    throw InputError(fmt("{} would be both the config and the lock", path), "name the config with .toml at its end");
  require_writable(config.lock);
  if (file_size(config.lock) > 0 && !decode_text(read_text(config.lock, 4096).value_or("")).contains("format ="))
    throw InputError(fmt("{} is not a lock, and is left as it is", config.lock), "give the key lock another name");
  const Report report = admit(config, {.is_locking = true, .lock_file = config.lock}, flags);
  if (report.status == Status::Passed) {
    write_atomically(config.lock, lock_text(current_pins(report.evidence, report.sessions)));
    if (is_new)
      write_atomically(path, config_text(path, gate.models, session, flags, providers_to_pin(session, report)));
  }
  deliver(report, flags);
  if (is_new && report.status == Status::Passed && !flags.json)
    print(fmt("\nWrote {}, where budgets can be added.\n", printable(path)));
  return report.status;
}

}  // namespace whereran
