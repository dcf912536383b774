#include "report/formats/formats.hpp"
#include "report/views/view.hpp"
#include "rules/judge.hpp"

namespace whereran::report::inline formats {
namespace {

std::string lines_of(const std::vector<rules::Fact>& facts) {
  std::string text;
  for (const rules::Fact& fact : facts) text += escape_markup(fmt("{}: {}", fact.label, fact.text)) + "\n";
  return text;
}

std::string lines_of(const Answer& answer) {
  std::string text = lines_of(answer.rows);
  for (const Table& table : answer.tables) {
    text += escape_markup(join(table.header, " | ")) + "\n";
    for (const Strings& row : table.rows) text += escape_markup(join(row, " | ")) + "\n";
  }
  return text;
}

}  // namespace

// A case fails, or is an error, exactly when its finding alone would make the exit status 1, or 2 or 3.
std::string render_junit(const rules::Report& report) {
  std::string cases;
  Strings models;
  for (const Answer& answer : answers_of(report)) {
    models.push_back(escape_markup(answer.subject.empty() ? name_of(report.command) : answer.subject));
    cases += fmt("    <testcase classname=\"{}\" name=\"verdict: {}\"><system-out>{}\n{}</system-out></testcase>\n",
                 models.back(), lower(answer.word), escape_markup(answer.sentence), lines_of(answer));
  }
  int failures = 0;
  int errors = 0;
  for (const rules::Finding& finding : findings_of(report)) {
    const Status status = rules::status_of({finding}, report.policy);
    const std::string details = lines_of(finding.evidence) + lines_of({{"help", finding.help}});
    const Code code = finding.code;
    std::string outcome =
        fmt("<system-out>{}{}</system-out>", lines_of({{finding_label(finding), finding.message}}), details);
    if (status != Status::Passed) {
      ++(status == Status::Failed ? failures : errors);
      outcome = fmt(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", status == Status::Failed ? "failure" : "error", code,
                    escape_markup(finding.message), details);
    }
    cases += fmt("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", join(models), code, outcome);
  }
  return fmt(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"whereran {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      report.command, models.size() + report.findings.size(), failures, errors, cases);
}

}  // namespace whereran::report::inline formats
