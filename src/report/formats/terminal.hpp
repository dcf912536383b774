#pragma once

#include "rules/report.hpp"

namespace whereran::report::inline formats {

struct TerminalStyle {
  bool colour = false;
  /// Without one, lines are never broken, so that a pipe gets whole sentences.
  std::optional<size_t> width;
  bool verbose = false;
};

std::string render_terminal(const rules::Report& report, const TerminalStyle& style);

/// For a running application's stderr: the verdict's line, and the findings.
std::string render_news(const rules::Report& report, const TerminalStyle& style);

/// `text`, made printable, for a line of which `indent` columns are already used. It breaks at spaces outside
/// backticks.
std::string wrapped(std::string_view text, size_t indent, std::optional<size_t> width);

}  // namespace whereran::report::inline formats
