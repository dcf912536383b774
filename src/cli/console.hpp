#pragma once

#include "os/context.hpp"
#include "report/formats/terminal.hpp"

/// This process's stdout, stderr and signals.
namespace whereran::cli {

/// Colour only on a terminal, and never under NO_COLOR. The width is COLUMNS, or else the terminal's.
report::TerminalStyle style_of(int descriptor);

/// Throws InputError if stdout does not take it all, unless its reader has gone.
void print(std::string_view text);
void print_to_stderr(std::string_view text);
void print_error(const Error& error);
bool is_smart_terminal(int descriptor);

/// Shows progress in one line on stderr, if that is a terminal.
os::Context console_context();
/// The same. From here on, the signals that would end this process cancel the operation.
os::Context cancellable_context();

}  // namespace whereran::cli
