#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/saved_report.hpp"
#include "report/formats.hpp"
#include "rules/judge.hpp"
#include "rules/privacy.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

/// The report of a million nodes, which is the most that a model may have, is about half of this.
constexpr double kLargestReport = 2e9;

}  // namespace

Report read_report(const std::string& path) {
  const MappedFile file(path);
  if (static_cast<double>(file.bytes().size()) > kLargestReport) {
    throw InputError(fmt("{} is larger than {}, which no report is", path, bytes_text(kLargestReport)));
  }
  try {
    Report report = parse_report(file.bytes());
    drop_private_data(report);
    return report;
  } catch (const FormatError& error) {
    throw InputError(
        fmt("{} is not a report that this whereran can read: {}", path, error.what()),
        "give a file that --json or --output FILE.json wrote. One from a later release may need that release");
  }
}

Status run_report(const std::string& path, Rules rules, const ReportFlags& flags) {
  if (flags.max_cpu_nodes && rules == Rules::AsSaved)
    throw InputError("--max-cpu-nodes changes the judgement, so it needs --rejudge");
  require_outputs(flags);
  Report report = read_report(path);
  if (report.admission && (!flags.allow.empty() || flags.max_cpu_nodes)) {
    throw InputError(fmt("{} records what {} did, which no flag can change", path, report.command),
                     fmt("change the config, and run `whereran {}` again", report.command));
  }
  report.policy = parse_policy(flags, report.policy);
  if (rules == Rules::Current) {
    if (report.evidence.sessions.empty() && !report.evidence.log && !report.evidence.image &&
        !report.evidence.manifest && !report.evidence.lacks_runtime)
      throw InputError(fmt("{} holds no evidence to judge", path));
    if (report.evidence.version > kEvidenceVersion) {
      throw InputError(fmt("the evidence in {} is from a later release of whereran", path),
                       "leave out --rejudge, or upgrade");
    }
    report = judge(std::move(report.evidence), report.policy);
    report.version = WHERERAN_VERSION;
  } else if (!flags.allow.empty()) {
    apply_allowances(report);
  }
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
