#include "report/formats/terminal.hpp"

#include "report/views/commands.hpp"

namespace whereran::report::inline formats {
namespace {

constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kYellow = "1;33";
constexpr std::string_view kCyan = "1;36";
/// One long name does not push the rest of its table aside.
constexpr size_t kWidestColumn = 48;

size_t columns_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80; }));
}

std::string padded(const std::string& text, size_t columns) {
  return text + std::string(columns - std::min(columns, columns_of(text)), ' ');
}

class Screen {
 public:
  explicit Screen(const TerminalStyle& style) : style_(style) {}

  void answer(const Answer& answer) {
    constexpr std::array kColours{kGreen, kBold, kYellow, kRed};
    const bool is_bare = answer.rows.empty() && answer.tables.empty();
    if (!text_.empty() && !(is_after_bare_line_ && is_bare)) text_ += '\n';
    is_after_bare_line_ = is_bare;
    line(0, answer.word + "  ", kColours.at(static_cast<size_t>(answer.tone)), answer.sentence);
    if (!answer.rows.empty()) text_ += '\n';
    facts(2, answer.rows);
    for (const Table& own : answer.tables) table(own);
  }

  void finding(const rules::Finding& finding) {
    const size_t indent = finding.caused_by ? 2 : 0;
    std::string_view colour = finding.severity == rules::Severity::Error ? kRed : kYellow;
    if (finding.allowed || finding.severity == rules::Severity::Note) colour = kBold;
    if (!finding.caused_by) text_ += '\n';
    const std::string label = printable(finding_label(finding)) + ": ";
    // The message continues under its label, and not beside it, which would leave it half a screen.
    const std::string whole = wrapped(label + finding.message, indent, narrowed(2));
    text_ += std::string(indent, ' ') + painted(label, colour) + replace_all(whole.substr(label.size()), "\n", "\n  ") +
             '\n';
    facts(indent + 2, finding.evidence);
    if (!finding.help.empty() && !finding.caused_by) line(indent + 2, "help: ", kCyan, finding.help);
  }

  void table(const Table& table) {
    text_ += table.title.empty() ? "\n" : fmt("\n{}\n", painted(table.title, kBold));
    std::vector<size_t> widths;
    for (const auto& name : table.header) widths.push_back(columns_of(printable(name)));
    for (const Strings& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i)
        widths[i] = std::max(widths[i], std::min(columns_of(printable(row[i])), kWidestColumn));
    }
    const auto laid_out = [&](const Strings& row) {
      std::string text;
      for (size_t i = 0; i < row.size(); ++i)
        text += "  " + padded(printable(row[i]), i + 1 < row.size() ? widths[i] : 0);
      return text.substr(0, text.find_last_not_of(' ') + 1);
    };
    text_ += painted(laid_out(table.header), kFaint) + '\n';
    for (const Strings& row : table.rows) text_ += laid_out(row) + '\n';
  }

  /// The lines are not indented, so that they can be pasted.
  void listings(const Answer& answer) {
    bool hides = false;
    for (const Snippet& listing : answer.listings) {
      hides |= listing.is_detail && !style_.verbose;
      if (listing.is_detail && !style_.verbose) continue;
      text_ += fmt("\n{}\n", painted(fmt("--- {} ---", printable(listing.title)), kFaint));
      for (const auto& line : printable_lines(listing.text)) text_ += line + '\n';
    }
    if (!hides) return;
    const std::string& title = answer.listings.back().title;
    text_ += fmt("\n{}\n", painted(fmt("-v adds {}.", printable(title.substr(0, title.find(',')))), kFaint));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::string painted(const std::string& text, std::string_view colour) const {
    return style_.colour ? fmt("\x1b[{}m{}\x1b[0m", colour, text) : text;
  }

  [[nodiscard]] std::optional<size_t> narrowed(size_t columns) const {
    return style_.width.transform([&](size_t width) { return width - std::min(width, columns); });
  }

  void line(size_t indent, const std::string& label, std::string_view colour, const std::string& text) {
    text_ += std::string(indent, ' ') + painted(label, colour) +
             wrapped(text, indent + columns_of(label), style_.width) + '\n';
  }

  void facts(size_t indent, const std::vector<rules::Fact>& facts) {
    size_t width = 0;
    for (const rules::Fact& fact : facts) width = std::max(width, columns_of(printable(fact.label)));
    for (const rules::Fact& fact : facts) line(indent, padded(printable(fact.label), width + 2), kFaint, fact.text);
  }

  const TerminalStyle& style_;
  std::string text_;
  bool is_after_bare_line_ = false;
};

}  // namespace

std::string wrapped(std::string_view text, size_t indent, std::optional<size_t> width) {
  std::string result = printable(text);
  if (!width) return result;
  Strings words(1);
  bool in_command = false;
  for (const char c : result) {
    if (c == '`') in_command = !in_command;
    if (c == ' ' && !in_command) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  result = words[0];
  size_t column = indent + columns_of(words[0]);
  for (size_t i = 1; i < words.size(); ++i) {
    const size_t size = columns_of(words[i]);
    // The first line keeps two words, so that a label is never left alone.
    const bool fits = column + 1 + size <= *width || i == 1 || size == 0;
    result += (fits ? " " : "\n" + std::string(indent, ' ')) + words[i];
    column = (fits ? column + 1 : indent) + size;
  }
  return result;
}

std::string render_news(const rules::Report& report, const TerminalStyle& style) {
  Screen screen(style);
  for (Answer answer : answers_of(report)) {
    answer.word = "whereran: " + answer.word;
    answer.rows.clear();
    screen.answer(answer);
  }
  for (const rules::Finding& finding : report.findings) screen.finding(finding);
  return replace_all(screen.text(), "\n\n", "\n");
}

std::string render_terminal(const rules::Report& report, const TerminalStyle& style) {
  Screen screen(style);
  const std::vector<Answer> answers = answers_of(report);
  for (const Answer& answer : answers) screen.answer(answer);
  for (const rules::Finding& finding :
       report.admission && !style.verbose ? refusing_findings(report) : findings_of(report))
    screen.finding(finding);
  for (const Table& table : style.verbose ? detail_tables(report) : std::vector<Table>{}) screen.table(table);
  for (const Answer& answer : answers) screen.listings(answer);
  return screen.text();
}

}  // namespace whereran::report::inline formats
