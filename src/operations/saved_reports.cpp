#include "operations/saved_reports.hpp"

#include "os/file.hpp"
#include "report/formats/formats.hpp"
#include "rules/judge.hpp"
#include "rules/privacy.hpp"
#include "util/units.hpp"

namespace whereran::operations {
namespace {

/// The report of a million nodes, which is the most that a model may have, is about half of this.
constexpr double kLargestReport = 2e9;

rules::Report read_report(const std::string& path) {
  const os::MappedFile file(path);
  if (static_cast<double>(file.bytes().size()) > kLargestReport) {
    throw InputError(fmt("{} is larger than {}, which no report is", path, bytes_text(kLargestReport)));
  }
  try {
    rules::Report report = report::parse_report(file.bytes());
    rules::drop_private_data(report);
    return report;
  } catch (const FormatError& error) {
    throw InputError(
        fmt("{} is not a report that this whereran can read: {}", path, error.what()),
        "give a file that --json or --output FILE.json wrote. One from a later release may need that release");
  }
}

rules::Report read_side(const std::string& path) {
  rules::Report report = read_report(path);
  if (report.difference) throw InputError(fmt("{} is itself a diff", path), "give the reports that it was made from");
  return report;
}

}  // namespace

Result<rules::Report> load_report(const ReportOptions& options) {
  return perform({}, [&, &path = options.path] {
    if (options.allowances.max_cpu_nodes && !options.rejudge)
      throw InputError("<<max_cpu_nodes>> changes the judgement, so it needs <<rejudge>>");
    rules::Report report = read_report(path);
    if (report.admission && (!options.allowances.allow.empty() || options.allowances.max_cpu_nodes)) {
      throw InputError(fmt("{} records what {} did, and no flag can change that record", path, report.command),
                       fmt("change the config, and run `whereran {}` again", report.command));
    }
    report.policy = policy_of(options.allowances, report.policy);
    if (options.rejudge) {
      if (report.evidence.sessions.empty() && !report.evidence.log && !report.evidence.image &&
          !report.evidence.deployment && !report.evidence.lacks_runtime)
        throw InputError(fmt("{} holds no evidence to judge", path));
      if (report.evidence.version > kEvidenceVersion) {
        throw InputError(fmt("the evidence in {} is from a later release of whereran", path),
                         "leave out <<rejudge>>, or upgrade");
      }
      report = conclude(report.command, std::move(report.evidence), report.policy);
    } else if (!options.allowances.allow.empty()) {
      rules::apply_allowances(report);
    }
    return report;
  });
}

Result<rules::Report> diff(const DiffOptions& options) {
  return perform({}, [&] {
    const rules::Report before = read_side(options.before);
    rules::Report report = rules::compare_reports(before, read_side(options.after), options.policy);
    report.version = WHERERAN_VERSION;
    report.policy = policy_of(options.allowances);
    report.difference->before = options.before;
    report.difference->after = options.after;
    rules::apply_allowances(report);
    return report;
  });
}

}  // namespace whereran::operations
