#include "operations/doctor.hpp"

#include "cli/commands/commands.hpp"

namespace whereran::cli::inline commands {
namespace {

struct DoctorFlags : operations::DoctorOptions {
  std::optional<std::string> log;
};

Status run_doctor(Given<DoctorFlags>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files({options.log.value_or("")});
  if (!options.log) return output.deliver(unwrap(operations::doctor(options, cancellable_context())));
  const auto& [runtimes, preload, providers, libraries, timeout] = options.runtime;
  if (!runtimes.empty() || preload || !providers.empty() || !libraries.empty() || timeout)
    throw InputError("--log cannot be combined with --runtime, --provider, --provider-library, --preload and --timeout",
                     "doctor --log reads only the text of the log");
  return output.deliver(unwrap(operations::diagnose_log(*options.log, options.allowances)));
}

}  // namespace

Subcommand doctor_subcommand() {
  const auto given = std::make_shared<Given<DoctorFlags>>();
  DoctorFlags& options = given->options;
  const Flags own{flag("--log", "FILE", options.log,
                       "Explain this log, from any OS, in place of checking this machine. - reads stdin")};
  return {"doctor",
          "Can this machine use the provider? Or, what does a log mean?",
          std::string(R"(Examples:
  whereran doctor
  whereran doctor --runtime .venv --provider tensorrt --provider cuda -v
  whereran doctor --preload torch --output report.md
  whereran doctor --log app.log)") +
              kExitStatuses,
          {own, runtime_flags(options.runtime), given->output.flags(options.allowances)},
          [given] { return run_doctor(*given); }};
}

}  // namespace whereran::cli::inline commands
