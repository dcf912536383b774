#include "commands/arguments.hpp"
#include "commands/commands.hpp"
#include "commands/console.hpp"
#include "commands/saved_report.hpp"
#include "rules/changes.hpp"
#include "rules/judge.hpp"
#include "util/error.hpp"

namespace whereran {
namespace {

Report read_side(const std::string& path) {
  Report report = read_report(path);
  if (report.difference) throw InputError(fmt("{} is itself a diff", path), "give the reports that it was made from");
  return report;
}

}  // namespace

Status run_diff(const DiffFlags& diff, const ReportFlags& flags) {
  DiffPolicy policy{.fails = diff.fails};
  if (diff.max_slowdown) policy.slowdown = parse_percent("--max-slowdown", *diff.max_slowdown);
  const Policy allowances = parse_policy(flags);
  require_outputs(flags, diff.before);
  require_outputs(flags, diff.after);
  const Report before = read_side(diff.before);
  Report report = compare_reports(before, read_side(diff.after), policy);
  report.version = WHERERAN_VERSION;
  report.policy = allowances;
  report.difference->before = diff.before;
  report.difference->after = diff.after;
  apply_allowances(report);
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
