#include "report/views/commands.hpp"
#include "rules/judge.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

constexpr size_t kMostModels = 8;
constexpr size_t kMostFindings = 4;
constexpr size_t kMostFacts = 6;

bool refuses(const rules::Finding& finding) { return rules::status_of({finding}) != Status::Passed; }

}  // namespace

Answer admission_answer(const rules::Report& report) {
  const bool is_lock = report.command == Command::Lock;
  const rules::Admission& admission = *report.admission;
  const std::string models = counted(report.sessions.size(), "model");
  const std::string lock = rules::shortened(admission.lock.value_or(""));
  Strings refusing;
  Strings allowed;
  for (const rules::Finding& finding : report.findings) {
    if (finding.allowed || refuses(finding)) add_unique(finding.allowed ? allowed : refusing, fmt("{}", finding.code));
  }
  Answer answer{is_lock ? "NOT PINNED" : "REFUSED", Tone::Bad, "", "for " + join(refusing)};
  if (report.status == Status::Passed) {
    answer = {is_lock ? "PINNED" : "ADMITTED", Tone::Good, "",
              is_lock ? fmt("{} in {}", models, lock)
                      : models + (lock.empty() ? ", with no lock" : ", checked against " + lock)};
  }
  for (const rules::SessionReport& session : report.sessions) {
    const rules::Fact row{session.label.value_or(rules::shortened(session.model)),
                          fmt("{}: {}", name_of(session.verdict), session.summary)};
    answer.rows.insert(session.verdict == rules::Verdict::Accelerated ? answer.rows.end() : answer.rows.begin(), row);
  }
  if (answer.rows.size() > kMostModels) {
    answer.rows.resize(kMostModels);
    answer.rows.push_back({"others", fmt("{} more", report.sessions.size() - kMostModels)});
  }
  for (const rules::SessionReport& session : report.sessions) {
    if (session.engine && !session.engine->is_current)
      answer.rows.push_back({"prebuilt", engine_text(*session.engine)});
  }
  for (const rules::BudgetResult& budget : admission.budgets) {
    if (budget.is_met == true)
      answer.rows.push_back({fmt("{} = {:g}", budget.key, budget.limit),
                             fmt("met by {}: {}", rules::shortened(budget.model), budget.detail)});
  }
  if (!allowed.empty()) answer.rows.push_back({"allowed", join(allowed)});
  return answer;
}

std::vector<rules::Finding> refusing_findings(const rules::Report& report) {
  std::vector<rules::Finding> findings = findings_of(report);
  std::erase_if(findings, [](const rules::Finding& finding) { return !refuses(finding); });
  findings.resize(std::min(findings.size(), kMostFindings));
  for (rules::Finding& finding : findings) {
    finding.evidence.resize(std::min(finding.evidence.size(), kMostFacts));
    if (!std::ranges::contains(findings, finding.caused_by, &rules::Finding::code)) finding.caused_by.reset();
  }
  return findings;
}

}  // namespace whereran::report::inline views
