#include "fuzzing.hpp"
#include "made_up_evidence.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/terminal.hpp"
#include "rules/judge.hpp"

namespace whereran {
namespace {

TEST(ReportJson, ADamagedReportIsRefusedOrCanBeJudgedAndShown) {
  const std::string text = report::render_json(rules::judge(made_up_evidence({"cuda", "cpu"}), {}));
  EXPECT_EQ(report::render_json(report::parse_report(text)), text);
  expect_reads_or_refuses(text, [](const std::string& bytes) {
    const rules::Report saved = report::parse_report(bytes);
    for (const rules::Report& report : {saved, rules::judge(saved.evidence, saved.policy)}) {
      EXPECT_FALSE(report::render_terminal(report, {.width = 80, .verbose = true}).contains('\x1b'));
      for (const char* name : {".html", ".xml", ".prom"}) EXPECT_FALSE(report::renderer_for(name)(report).empty());
    }
  });
}

TEST(ReportJson, AnEnumIsStoredAsItsName) {
  const std::string text = report::render_json(rules::judge(made_up_evidence({"cuda"}), {}));
  EXPECT_TRUE(text.contains(R"("command": "check")"));
  EXPECT_TRUE(text.contains(R"("basis": "measured")"));
}

TEST(ReportJson, EvidenceThatPointsOutsideItsGraphIsRefused) {
  rules::Report report = rules::judge(made_up_evidence({"cuda"}), {});
  report.evidence.sessions[0].graph->nodes[0].inputs = {99};
  EXPECT_THROW(report::parse_report(report::render_json(report)), FormatError);
}

TEST(Terminal, ACommandIsNeverBrokenAcrossLines) {
  EXPECT_EQ(report::wrapped("run this now `pip install a b` please", 2, 16),
            "run this now\n  `pip install a b`\n  please");
}

}  // namespace
}  // namespace whereran
