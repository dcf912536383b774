#include "operations/doctor.hpp"

#include "catalog/safe/text.hpp"
#include "client/collect.hpp"
#include "host/logs/log_reader.hpp"
#include "host/machine.hpp"
#include "operations/targets.hpp"
#include "util/encoding.hpp"
#include "util/units.hpp"

namespace whereran::operations {
namespace {

/// The caller gets the words of an error that has no rule, although the evidence keeps only known phrases. Dropping the
/// report's private data takes them out again.
void quote_unknown_errors(const LogEvidence& log, rules::Report& report) {
  for (size_t i = 0; i < log.matches.size(); ++i) {
    LogMatch& kept = report.evidence.log->matches.at(i);
    for (rules::Finding& finding : report.findings) {
      for (rules::Fact& fact : finding.evidence) {
        if (finding.code != Code::UnknownError || fact.label != "line " + count_text(kept.line) ||
            !fact.text.starts_with(kept.text))
          continue;
        const std::string whole = readable_message(log.matches[i].text);
        fact.text.replace(0, std::exchange(kept.text, whole).size(), whole);
      }
    }
  }
}

}  // namespace

Result<rules::Report> doctor(const DoctorOptions& options, const os::Context& context) {
  return perform(context, [&] {
    if (options.runtime.runtimes.size() > 1) throw InputError("<<runtime>>: doctor looks at one at a time");
    SessionSpec spec = config::spec_of({options.runtime});
    Evidence evidence{.machine = host::describe_machine()};
    try {
      spec.runtime = find_runtimes(options.runtime, context).at(0);
      evidence.sessions.push_back(client::collect_readiness(
          spec, context, [&](std::string_view step) { context.on_progress(fmt("{}...", step)); }));
    } catch (const InputError& error) {
      if (error.error().kind != ErrorKind::NoRuntime) throw;
      evidence.lacks_runtime = true;
    }
    return conclude(Command::Doctor, std::move(evidence), policy_of(options.allowances));
  });
}

Result<rules::Report> diagnose_log(const std::string& path, const config::Allowances& allowances) {
  return perform({}, [&] {
    if (lower(path).ends_with(".onnx") || lower(path).ends_with(".ort"))
      throw InputError(fmt("{} is a model, and not a log", path), fmt("try `whereran check {}`", shell_quote(path)));
    const std::string start = os::is_file(path) ? decode_text(os::read_text(path, 128).value_or("")) : "";
    if (start.starts_with('{') && start.contains("\"schema\":") && start.contains("\"command\":"))
      throw InputError(fmt("{} is a report, and not a log", path), fmt("try `whereran report {}`", shell_quote(path)));
    const LogEvidence log = host::read_log(path);
    rules::Report report = conclude(Command::Doctor, {.log = log}, policy_of(allowances));
    quote_unknown_errors(log, report);
    return report;
  });
}

}  // namespace whereran::operations
