#include "fuzzing.hpp"
#include "made_up_evidence.hpp"
#include "report/formats/formats.hpp"
#include "report/formats/terminal.hpp"
#include "rules/judge.hpp"

namespace whereran {
namespace {

TEST(ReportJson, ADamagedReportIsRefusedOrCanBeJudgedAndShown) {
  const std::string text = render_json(judge(made_up_evidence({"cuda", "cpu"}), {}));
  EXPECT_EQ(render_json(parse_report(text)), text);
  expect_reads_or_refuses(text, [](const std::string& bytes) {
    const Report saved = parse_report(bytes);
    for (const Report& report : {saved, judge(saved.evidence, saved.policy)}) {
      EXPECT_FALSE(render_terminal(report, {.width = 80, .verbose = true}).contains('\x1b'));
      for (const char* name : {".html", ".xml", ".prom"}) EXPECT_FALSE(renderer_for(name)(report).empty());
    }
  });
}

TEST(ReportJson, EvidenceThatPointsOutsideItsGraphIsRefused) {
  Report report = judge(made_up_evidence({"cuda"}), {});
  report.evidence.sessions[0].graph->nodes[0].inputs = {99};
  EXPECT_THROW(parse_report(render_json(report)), FormatError);
}

TEST(Terminal, ACommandIsNeverBrokenAcrossLines) {
  EXPECT_EQ(wrapped("run this now `pip install a b` please", 2, 16), "run this now\n  `pip install a b`\n  please");
}

}  // namespace
}  // namespace whereran
