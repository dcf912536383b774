#include "report/formats/formats.hpp"
#include "report/views/view.hpp"
#include "util/redaction.hpp"

namespace whereran::report::inline formats {
namespace {

/// A code span, because escapes alone do not stop a site from making links of addresses and @names.
std::string literal(std::string_view text) {
  const std::string shown = redacted(printable(text));
  if (trim(shown).empty()) return "";
  std::string fence = "`";
  while (shown.contains(fence)) fence += '`';
  const std::string pad = fence.size() > 1 ? " " : "";
  return fence + pad + shown + pad + fence;
}

/// A table splits its cells before it reads code spans, so a bar is escaped even there, and no backslash may undo that.
std::string table_row(const Strings& cells) {
  std::string row = "|";
  for (const auto& cell : cells)
    row += fmt(" {} |", literal(replace_all(replace_all(cell, "\\|", "\\ |"), "|", "\\|")));
  return row + "\n";
}

std::string bullet_list(const std::vector<rules::Fact>& facts) {
  std::string text;
  for (const rules::Fact& fact : facts) text += fmt("- {} {}\n", literal(fact.label + ":"), literal(fact.text));
  return text;
}

std::string table_text(const Table& table) {
  std::string text = table_row(table.header) + "|";
  for (size_t i = 0; i < table.header.size(); ++i) text += "---|";
  text += "\n";
  for (const Strings& row : table.rows) text += table_row(row);
  return text;
}

std::string folded(const Table& table) {
  return fmt("\n<details><summary>{}</summary>\n\n{}\n</details>\n", table.title, table_text(table));
}

}  // namespace

std::string render_markdown(const rules::Report& report) {
  std::string text;
  for (const Answer& answer : answers_of(report)) {
    text += fmt("{}# {}\n\n{}\n\n{}", text.empty() ? "" : "\n", answer.word, literal(answer.sentence),
                bullet_list(answer.rows));
    for (const Table& table : answer.tables) text += "\n" + table_text(table);
    for (const Snippet& listing : answer.listings) {
      text += fmt("\n{}\n\n", literal(listing.title));
      for (const auto& line : printable_lines(listing.text)) text += "    " + redacted(line) + "\n";
    }
  }
  for (const rules::Finding& finding : findings_of(report)) {
    std::vector<rules::Fact> facts = finding.evidence;
    if (!finding.help.empty()) facts.push_back({"help", finding.help});
    text += fmt("\n{} {}\n\n{}\n\n{}", finding.caused_by ? "###" : "##", literal(finding_label(finding)),
                literal(finding.message), bullet_list(facts));
  }
  for (const Table& table : detail_tables(report)) text += folded(table);
  return text + fmt("\nwhereran {}\n", literal(report.version));
}

}  // namespace whereran::report::inline formats
