#include "host/logs/wrapped_lines.hpp"

#include <cctype>
#include <cstring>

#include "util/text.hpp"

namespace whereran::host::inline logs {
namespace {

constexpr size_t kMostJoinedLines = 12;
/// A shorter line was not broken at a console's width.
constexpr size_t kNarrowestConsole = 79;

/// Where the text starts after the wide margin with which Rich goes on. 0 if the line has none.
size_t end_of_margin(std::string_view line) {
  constexpr std::string_view kSpaces = "        ";
  constexpr size_t kLongestPrefix = 128;
  constexpr size_t kNarrowestMargin = 15;
  for (size_t at = 0; at + kSpaces.size() <= std::min(line.size(), kLongestPrefix); at += kSpaces.size()) {
    if (std::memcmp(&line[at], kSpaces.data(), kSpaces.size()) != 0) continue;
    const size_t start = line.find_last_not_of(' ', at) + 1;
    const size_t end = line.find_first_not_of(' ', at);
    // The prefixes of Compose, of `docker logs --timestamps` and of Kubernetes end like this.
    const bool follows_prefix = start == 0 || std::string_view("|ZF").contains(line[start - 1]);
    return follows_prefix && end != std::string_view::npos && end - start >= kNarrowestMargin ? end : 0;
  }
  return 0;
}

/// Rich draws a box around the frames of a traceback.
bool is_in_a_box(std::string_view line) { return contains_any(line, {"│", "╭", "╰"}); }
bool goes_on_in_rich(std::string_view line) { return end_of_margin(line) > 0 && !is_in_a_box(line); }

bool starts_a_record(std::string_view line) {
  line = trim(line);
  const bool has_date =
      line.size() > 10 && parse_integer(line.substr(0, 4)) && std::string_view("-/").contains(line[4]);
  const auto starts = [&](std::string_view word) { return line.starts_with(word); };
  return line.empty() || has_date || line.contains(":onnxruntime:") ||
         std::ranges::any_of(
             std::array{"Traceback", "WARN", "INFO", "ERROR", "DEBUG", "{", "***", "At line:", "at ", "File "}, starts);
}

/// ORT writes UTF-16 on Windows, and its zeros become spaces as it is pasted.
std::string without_spaced_letters(std::string_view line) {
  constexpr size_t kLeastLetters = 10;
  const auto is_space = [&](size_t at) { return at >= line.size() || line[at] == ' '; };
  std::string text;
  for (size_t at = 0; at < line.size(); ++at) {
    const bool parts_letters =
        is_space(at) && !is_space(at - 1) && !is_space(at + 1) && is_space(at - 2) && is_space(at + 2);
    if (!parts_letters) text += line[at];
  }
  return line.size() - text.size() >= kLeastLetters ? text : std::string(line);
}

std::string as_plain_text(std::string_view line) {
  std::string text = replace_all(std::string(without_margins(line)), "\xC2\xA0", " ");
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, ' ');
  return without_spaced_letters(text);
}

/// Rich breaks only a word that is longer than its lines. A console breaks any.
bool breaks_a_word(std::string_view line, std::string_view next, size_t longest_line) {
  if (line.empty() || line.ends_with(' ')) return false;
  const size_t margin = end_of_margin(next);
  if (margin == 0) return line.size() >= kNarrowestConsole && !next.starts_with("lib");
  const size_t word = line.size() - (line.rfind(' ') + 1) + std::min(next.find(' ', margin), next.size()) - margin;
  return line.size() == longest_line && word > longest_line - margin;
}

/// The string's text, if `line` is JSON and `offset` lies in one of its strings.
std::optional<std::string> json_string_at(std::string_view line, size_t offset) {
  const auto is_quote = [&](size_t at) {
    return line[at] == '"' && (at == 0 || (at - 1 - line.find_last_not_of('\\', at - 1)) % 2 == 0);
  };
  size_t start = offset;
  while (start > 0 && !is_quote(start - 1)) --start;
  if (start == 0 || !trim(line.substr(0, start - 1)).ends_with("\":")) return std::nullopt;
  std::string text;
  for (size_t at = start; at < line.size() && line[at] != '"'; ++at) {
    if (line[at] != '\\' || at + 1 == line.size()) {
      text += line[at];
    } else if (const auto point = line[++at] == 'u' ? parse_integer(line.substr(at + 1, 4), 16) : std::nullopt) {
      if (*point > 0) text += *point < 128 ? static_cast<char>(*point) : ' ';
      at += 4;
    } else {
      text += std::string_view("nrt").contains(line[at]) ? (line[at] == 't' ? ' ' : '\n') : line[at];
    }
  }
  remove_colours(text);
  return text;
}

class Joiner {
 public:
  Joiner(std::string_view text, size_t start, size_t end) {
    for (size_t at = 0; at <= text.size();) {
      // A progress bar leaves several lines on one.
      const size_t stop = std::min(text.find_first_of("\r\n", at), text.size());
      if (at <= start) first_ = lines_.size();
      if (at < std::max(end, start + 1)) last_ = lines_.size();
      lines_.push_back(text.substr(at, stop - at));
      at = stop + (text.substr(stop).starts_with("\r\n") ? 2 : 1);
    }
  }

  [[nodiscard]] WholeMessage message() const {
    size_t first = first_;
    size_t last = last_;
    while (first > 0 && first_ - first < kMostJoinedLines && goes_on_in_rich(lines_[first]) &&
           !is_in_a_box(lines_[first - 1]))
      --first;
    while (last + 1 < lines_.size() && last - last_ < kMostJoinedLines && goes_on_in_rich(lines_[last + 1])) ++last;
    size_t before = first;
    size_t after = last;
    while (before > 0 && first - before < kMostJoinedLines && !starts_a_record(lines_[before]) &&
           (lines_[before - 1].size() >= kNarrowestConsole || is_unfinished(lines_[before - 1])))
      --before;
    while (after + 1 < lines_.size() && after - last < kMostJoinedLines && !starts_a_record(lines_[after + 1]) &&
           (is_unfinished(lines_[after]) || has_console_width(after)))
      ++after;

    // A long line that is no error has ended, unless it plainly goes on.
    const auto is_error = [](std::string_view line) { return contains_any(line, {"rror", "[E:", "xception"}); };
    if (before < first && !is_unfinished(lines_[first - 1]) && !has_console_width(first - 1) &&
        std::ranges::none_of(std::span(lines_).subspan(before, first - before), is_error))
      before = first;

    const auto own = std::span(lines_).subspan(first, last - first + 1);
    const size_t longest = std::ranges::max(own, {}, &std::string_view::size).size();
    WholeMessage message{.earlier_lines = first_ - first, .later_lines = after - first_};
    for (size_t i = before; i <= after; ++i) {
      if (i > before && !breaks_a_word(lines_[i - 1], lines_[i], longest)) message.text += ' ';
      if (i == first) message.own_start = message.text.size();
      message.text += as_plain_text(lines_[i]);
      if (i == last) message.own_end = message.text.size();
    }
    return message;
  }

 private:
  [[nodiscard]] bool has_console_width(size_t index) const {
    const size_t width = lines_[index].size();
    const bool is_usual = has(std::array<size_t, 4>{79, 80, 119, 120}, width);
    return width >= kNarrowestConsole && lines_[index + 1].size() <= width &&
           (is_usual || (index > 0 && lines_[index - 1].size() == width) ||
            (lines_[index + 1].size() == width && lines_[index + 1] != lines_[index]));
  }

  std::vector<std::string_view> lines_;
  /// Those that the phrase reaches into.
  size_t first_ = 0;
  size_t last_ = 0;
};

}  // namespace

bool is_unfinished(std::string_view line) {
  line = trim(line);
  return line.ends_with(':') || line.ends_with(',') || std::ranges::count(line, '[') > std::ranges::count(line, ']') ||
         (line.ends_with(']') && line.contains(":onnxruntime:") && std::ranges::count(line, ']') == 1);
}

std::string_view without_margins(std::string_view line) {
  // Rich ends a message's first line with the file and the line that logged it.
  constexpr size_t kLongestNumber = 9;
  const bool may_have_source =
      line.size() > kLongestNumber && std::isdigit(static_cast<unsigned char>(line.back())) != 0;
  if (may_have_source && line.substr(line.size() - kLongestNumber).contains(".py:") && line.contains(' '))
    line = line.substr(0, line.rfind(' '));
  return line.substr(end_of_margin(line));
}

void remove_colours(std::string& text, size_t from) {
  const auto is_parameter = [](char c) { return (c >= '0' && c <= ';') || c == '['; };
  size_t kept = std::min(text.find('\x1b', from), text.size());
  for (size_t at = kept; at < text.size();) {
    size_t end = at + 1;
    while (end < text.size() && is_parameter(text[end])) ++end;
    const bool is_code = end > at + 1 && end < text.size() && std::isalpha(static_cast<unsigned char>(text[end])) != 0;
    const size_t start = is_code ? end + 1 : at;
    at = std::min(text.find('\x1b', end), text.size());
    std::memmove(&text[kept], &text[start], at - start);
    kept += at - start;
  }
  text.resize(kept);
}

WholeMessage message_at(std::string_view text, size_t start, size_t end) {
  const size_t from = start - std::min(start, kReach);
  text = text.substr(from, start - from + kReach);
  std::tie(start, end) = std::pair(start - from, end - from);
  const size_t line_start = text.rfind('\n', start) + 1;
  const std::string_view line = text.substr(line_start, text.find('\n', start) - line_start);
  const auto record = json_string_at(line, start - line_start);
  if (!record) return Joiner(text, start, end).message();
  const size_t inside = json_string_at(line.substr(0, start - line_start), start - line_start).value_or("").size();
  WholeMessage message = Joiner(*record, std::min(inside, record->size()), inside + 1).message();
  message.earlier_lines = message.later_lines = 0;
  return message;
}

}  // namespace whereran::host::inline logs
