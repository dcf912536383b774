#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "host/log_reader.hpp"
#include "host/machine.hpp"
#include "rules/judge.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"

namespace whereran {

Status run_doctor(const SessionFlags& session, const ReportFlags& flags) {
  if (session.runtimes.size() > 1) throw InputError("--runtime: doctor looks at one at a time");
  Evidence evidence;
  try {
    evidence = collect({Target{.parts = {{.request = parse_request(session)}}}}, session, flags).evidence;
  } catch (const InputError& error) {
    if (!std::string_view(error.what()).starts_with(kNoRuntime)) throw;
    evidence = {.machine = describe_machine(), .lacks_runtime = true};
  }
  return conclude(Command::Doctor, std::move(evidence), flags);
}

Status run_doctor_on_log(const std::string& path, const ReportFlags& flags) {
  parse_policy(flags);
  require_outputs(flags, path);
  if (lower(path).ends_with(".onnx") || lower(path).ends_with(".ort"))
    throw InputError(fmt("{} is a model, and not a log", path), fmt("try `whereran check {}`", shell_quote(path)));
  const std::string start = is_file(path) ? decode_text(read_text(path, 128).value_or("")) : "";
  if (start.starts_with('{') && start.contains("\"schema\":") && start.contains("\"command\":"))
    throw InputError(fmt("{} is a report, and not a log", path), fmt("try `whereran report {}`", shell_quote(path)));
  return conclude(Command::Doctor, {.log = read_log(path)}, flags);
}

}  // namespace whereran
