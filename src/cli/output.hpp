#pragma once

#include "cli/flags.hpp"
#include "operations/operation.hpp"
#include "report/formats/terminal.hpp"

/// This process's stdout, stderr and signals, and the files that a report goes to.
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

/// Where a report goes.
struct Output {
  bool json = false;
  bool verbose = false;
  Strings files;

  /// With --allow, which every command that reports has too.
  Flags flags(config::Allowances& allowances);

  /// Call it before any work. Throws InputError if a file could not be written, or would replace a model or an input.
  void require_writable_files(const Strings& inputs = {}) const;
  [[nodiscard]] bool wants_html() const;

  /// Prints the report, writes each file, and returns the report's status. Throws InputError.
  [[nodiscard]] Status deliver(const rules::Report& report, int descriptor = os::kStdout) const;
};

/// Throws the error, if it has one.
template <typename Value>
Value unwrap(operations::Result<Value> result) {
  if (!result) throw InputError(result.error());
  return *std::move(result);
}

}  // namespace whereran::cli
