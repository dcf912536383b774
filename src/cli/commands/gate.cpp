#include "operations/gate.hpp"

#include "cli/commands/commands.hpp"
#include "os/application.hpp"
#include "os/own_process.hpp"
#include "watch/metrics/server.hpp"

namespace whereran::cli::inline commands {
namespace {

struct GateFlags : operations::GateOptions {
  Strings command;
  bool watches = false;
  std::string metrics;
  std::optional<std::string> termination_log;
};

/// Kubernetes mounts the file, so it is written in place. It keeps 4,096 bytes.
void write_termination_log(const std::optional<std::string>& path, const std::string& text) {
  const std::string kept = text.size() <= 4096 ? text : text.substr(0, text.rfind('\n', 4095) + 1);
  if (!os::write_in_place(path.value_or("/dev/termination-log"), kept,
                          path ? os::IfAbsent::Create : os::IfAbsent::Fail) &&
      path)
    print_error({fmt("--termination-log: cannot write {}: {}", *path, os::system_error_text())});
}

/// If it admits and there is a command, it does not return.
Status pass_gate(const GateFlags& flags, const Output& output) {
  const Strings& command = flags.command;
  if (flags.watches && command.empty())
    throw InputError("--watch needs a command", "try `whereran gate --watch -- python app.py`");
  if (!flags.metrics.empty()) watch::parse_address(flags.metrics);
  if (!flags.metrics.empty() && !flags.watches) throw InputError("--metrics needs --watch");
  if (!command.empty() && !os::find_program(command[0]))
    throw InputError(fmt("cannot run {}: it is not a program, or not on PATH", os::program_in(command[0])),
                     "give the service's command. The models come from the config, which `whereran lock MODEL` writes");
  output.require_writable_files({flags.config});
  auto [report, request] = unwrap(operations::gate(flags, cancellable_context()));
  if (report.status != Status::Passed)
    write_termination_log(flags.termination_log, report::render_terminal(report, {}));
  const Status status =
      output.deliver(std::exchange(report, {}), output.json && command.empty() ? os::kStdout : os::kStderr);
  if (status != Status::Passed || command.empty()) return status;
  os::restore_signals();
  os::end_if_signalled();
  if (flags.watches) {
    std::tie(request.command, request.metrics_address) = std::tie(command, flags.metrics);
    os::ignore_write_signals();
    watch_to_end({std::move(request)}, {.json = output.json, .verbose = output.verbose});
  }
  os::execute(command);
  throw InputError(fmt("cannot run {}: {}", command[0], os::system_error_text()));
}

Status run_gate(const Given<GateFlags>& given) {
  try {
    return pass_gate(given.options, given.output);
  } catch (const std::exception&) {
    const Error error = operations::current_error().spelled(flag_for_option);
    if (error.kind != ErrorKind::Cancelled)
      write_termination_log(given.options.termination_log, fmt("REFUSED  {}\n", printable(error.message)));
    throw;
  }
}

Status run_lock(Given<operations::LockOptions>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files(options.models);
  const auto [report, wrote_config] = unwrap(operations::lock(options, cancellable_context()));
  const Status status = output.deliver(report);
  if (wrote_config && !output.json) print(fmt("\nWrote {}, where budgets can be added.\n", printable(options.config)));
  return status;
}

}  // namespace

Subcommand lock_subcommand() {
  const auto given = std::make_shared<Given<operations::LockOptions>>();
  operations::LockOptions& options = given->options;
  const Flags own{flag("MODEL", "...", options.models, "For a new config: .onnx or .ort files, or folders of them"),
                  flag("--config", "FILE", options.config, "Default: whereran.toml"), prebuilt_flag(options.session),
                  tolerance_flag(options.session)};
  return {"lock", "Pin a set-up that works",
          R"(Examples:
  whereran lock model.onnx --runtime .venv --provider cuda    (also writes whereran.toml, if there is none)
  whereran lock                                               (pins the config's models again))",
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_lock(*given); }};
}

Subcommand gate_subcommand() {
  const auto given = std::make_shared<Given<GateFlags>>();
  GateFlags& options = given->options;
  const Flags own{program_flag(options.command, "The service, with its arguments"),
                  toggle("--watch", options.watches, "Also keep `watch --strict` on the service"),
                  flag("--metrics", "HOST:PORT", options.metrics, "With --watch: serve Prometheus metrics at /metrics"),
                  flag("--termination-log", "FILE", options.termination_log,
                       "Also write a refusal to FILE. Default: /dev/termination-log, if it exists"),
                  flag("--runtime", "PATH", options.runtime, "Use this runtime in place of the config's"),
                  timeout_flag(options.timeout_seconds),
                  flag("--config", "FILE", options.config, "Default: whereran.toml")};
  return {"gate",
          "Start a service only if it is accelerated",
          R"(Examples:
  whereran gate --watch -- python app.py
  whereran gate --config deploy/whereran.toml --output gate.xml
The report goes to stderr. If it admits, it becomes COMMAND. A refusal is 1 (an error finding), 2 (a bad call or
config) or 3 (could not find out).)",
          {own, given->output.flags(options.allowances)},
          [given] { return run_gate(*given); }};
}

}  // namespace whereran::cli::inline commands
