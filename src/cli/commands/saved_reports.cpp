#include "operations/saved_reports.hpp"

#include "cli/commands/commands.hpp"

namespace whereran::cli::inline commands {
namespace {

/// 0.25 from 25 or 25%.
double parse_percent(std::string_view label, std::string_view text) {
  return config::parse_number(label, text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)), 0, 100'000) / 100;
}

Status run_report(Given<operations::ReportOptions>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files();
  return output.deliver(unwrap(operations::load_report(options)));
}

Status run_diff(Given<operations::DiffOptions>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files({options.before, options.after});
  return output.deliver(unwrap(operations::diff(options)));
}

}  // namespace

Subcommand report_subcommand() {
  const auto given = std::make_shared<Given<operations::ReportOptions>>();
  operations::ReportOptions& options = given->options;
  const Flags own{required("FILE", options.path, "A JSON report"),
                  toggle("--rejudge", options.rejudge, "Run this release's rules on the saved evidence"),
                  threshold_flag(options.allowances)};
  return {"report",
          "Show a saved report again, or convert it",
          R"(Examples:
  whereran report -v report.json
  whereran report report.json --output report.html
  whereran report report.json --rejudge --max-cpu-nodes 4)",
          {own, given->output.flags(options.allowances)},
          [given] { return run_report(*given); }};
}

Subcommand diff_subcommand() {
  const auto given = std::make_shared<Given<operations::DiffOptions>>();
  operations::DiffOptions& options = given->options;
  const Flags own{required("A", options.before, "The earlier JSON report"),
                  required("B", options.after, "The later one"),
                  toggle("--fail-on-regression", options.policy.fails,
                         "Exit with 1 if B is worse, and with 3 if that cannot be told"),
                  flag("--max-slowdown", "PERCENT", options.policy.slowdown,
                       "How far B's median may lie above A's p95. Default: 25", parse_percent)};
  return {
      "diff",
      "What changed between two reports?",
      "Examples:\n  whereran diff before.json after.json\n  whereran diff baseline.json now.json --fail-on-regression",
      {own, given->output.flags(options.allowances)},
      [given] { return run_diff(*given); }};
}

}  // namespace whereran::cli::inline commands
