#include "report/formats.hpp"
#include "report/view.hpp"

namespace whereran {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>whereran report</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; font-weight: 500; }
h2 { font-size: 1rem; font-weight: 500; margin: 0; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; }
dt, th { opacity: .7; font-weight: 400; text-align: left; }
dd { margin: 0; }
section { border-left: 4px solid var(--tone); padding-left: 1rem; margin: 1.5rem 0; }
section.effect { margin-left: 2rem; }
b { color: var(--tone); }
.good { --tone: #2a9148; }
.bad, .error { --tone: #d9453d; }
.doubtful, .warning { --tone: #b8820b; }
.plain, .note, .allowed { --tone: gray; }
summary { cursor: pointer; margin: .6rem 0; }
td, th { padding: .1rem 1.2rem .1rem 0; vertical-align: top; overflow-wrap: break-word; }
</style>
)";

std::string fact_list(const std::vector<Fact>& facts) {
  std::string html = "<dl>\n";
  for (const Fact& fact : facts)
    html += fmt("<dt>{}</dt><dd>{}</dd>\n", escape_markup(fact.label), escape_markup(fact.text));
  return html + "</dl>\n";
}

std::string table_row(const Strings& cells, std::string_view tag) {
  std::string html = "<tr>";
  for (const auto& cell : cells) html += fmt("<{0}>{1}</{0}>", tag, escape_markup(cell));
  return html + "</tr>\n";
}

std::string table_html(const Table& table) {
  std::string html = "<table>\n" + table_row(table.header, "th");
  for (const Strings& row : table.rows) html += table_row(row, "td");
  return html + "</table>\n";
}

}  // namespace

std::string render_html(const Report& report) {
  std::string html(kHead);
  for (const Answer& answer : answers_of(report)) {
    html += fmt("<h1 class=\"{}\"><b>{}</b> {}</h1>\n{}", name_of(answer.tone), answer.word,
                escape_markup(answer.sentence), fact_list(answer.rows));
    for (const Table& table : answer.tables) html += table_html(table);
    for (const Snippet& listing : answer.listings) {
      html += fmt("<details open><summary>{}</summary><pre>", escape_markup(listing.title));
      for (const auto& line : printable_lines(listing.text)) html += escape_markup(line) + "\n";
      html += "</pre></details>\n";
    }
  }
  for (const Finding& finding : findings_of(report)) {
    std::vector<Fact> facts = finding.evidence;
    if (!finding.help.empty()) facts.push_back({"help", finding.help});
    html += fmt("<section class=\"{}{}\">\n<h2><b>{}</b> {}</h2>\n{}</section>\n",
                finding.allowed ? "allowed" : name_of(finding.severity), finding.caused_by ? " effect" : "",
                escape_markup(finding_label(finding)), escape_markup(finding.message), fact_list(facts));
  }
  for (const Table& table : detail_tables(report))
    html += fmt("<details><summary>{}</summary>\n{}</details>\n", table.title, table_html(table));
  return html + "</html>\n";
}

}  // namespace whereran
