#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "host/log_reader.hpp"
#include "rules/judge.hpp"
#include "util/error.hpp"

namespace whereran {

Status run_doctor(const SessionFlags& session, const ReportFlags& flags) {
  if (session.runtimes.size() > 1) throw InputError("--runtime: doctor looks at one at a time");
  return conclude(collect({Target{.parts = {{.request = parse_request(session)}}}}, session, flags).evidence, flags);
}

Status run_doctor_on_log(const std::string& path, const ReportFlags& flags) {
  parse_policy(flags);
  require_outputs(flags, path);
  return conclude({.log = read_log(path)}, flags);
}

}  // namespace whereran
