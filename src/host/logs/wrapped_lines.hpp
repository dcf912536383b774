#pragma once

#include <string>
#include <string_view>

/// Puts together what loggers and consoles have broken into lines.
namespace whereran::host::inline logs {

/// How much of a log is read on each side of a phrase.
constexpr size_t kReach = 2048;

/// The line without the margins that Python's Rich, and the prefixes in front of it, put inside a message.
std::string_view without_margins(std::string_view line);

/// Whether its message plainly goes on in the next line.
bool is_unfinished(std::string_view line);

/// Removes the terminal's colour codes from `text`, from this place on. One that is cut off at the end stays.
void remove_colours(std::string& text, size_t from = 0);

/// One line of ASCII.
struct WholeMessage {
  std::string text;
  /// The part that is surely one message. The rest may be of the lines beside it.
  size_t own_start = 0;
  size_t own_end = 0;
  /// How many lines its own part has before the phrase's first, and how many follow that line.
  size_t earlier_lines = 0;
  size_t later_lines = 0;

  [[nodiscard]] std::string_view own() const { return std::string_view(text).substr(own_start, own_end - own_start); }
};

/// The message that has the phrase from `start` to `end` of `text`.
WholeMessage message_at(std::string_view text, size_t start, size_t end);

}  // namespace whereran::host::inline logs
