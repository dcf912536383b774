#pragma once

#include <unistd.h>

#include <string_view>

#include "commands/commands.hpp"
#include "report/terminal.hpp"

/// This process's stdout and stderr.
namespace whereran {

/// Colour only on a terminal, and never under NO_COLOR. The width is COLUMNS, or else the terminal's.
TerminalStyle style_of(int descriptor);

/// Throws InputError if stdout does not take it all, unless its reader has gone.
void print(std::string_view text);
void print_error(std::string_view message, std::string_view help);

/// One line on stderr that is rewritten, and wiped at the end. Nothing unless stderr is a terminal.
class Progress {
 public:
  Progress() = default;
  Progress(Progress&&) = delete;
  ~Progress() { show(""); }

  void show(std::string_view text);

  /// For when another program may have left a line unfinished.
  void show_on_new_line(std::string_view text);

 private:
  std::string shown_;
};

/// Throws InputError before any work is done, if an --output could not be written, or would replace `input`.
void require_outputs(const ReportFlags& flags, const std::string& input = "");
bool wants_html(const ReportFlags& flags);
/// Prints the report on stdout or stderr, and writes each --output.
void deliver(const Report& report, const ReportFlags& flags, int descriptor = STDOUT_FILENO);

}  // namespace whereran
