#include "cli/console.hpp"

#include <cerrno>

#include "os/file.hpp"
#include "os/own_process.hpp"

namespace whereran::cli {

bool is_smart_terminal(int descriptor) {
  return os::is_terminal(descriptor) && os::environment_variable("TERM") != "dumb";
}

report::TerminalStyle style_of(int descriptor) {
  constexpr int64_t kNarrowest = 40;
  report::TerminalStyle style{.colour = is_smart_terminal(descriptor) && !os::environment_variable("NO_COLOR")};
  const int64_t columns =
      parse_integer(os::environment_variable("COLUMNS").value_or("")).value_or(os::terminal_columns(descriptor));
  if (columns >= kNarrowest) style.width = columns;
  return style;
}

void print(std::string_view text) {
  if (!os::write_all(os::kStdout, text) && errno != EPIPE)
    throw InputError("cannot write to stdout: " + os::system_error_text());
}

void print_to_stderr(std::string_view text) { std::ignore = os::write_all(os::kStderr, text); }

void print_error(const Error& error) {
  const auto [message, help, kind] = error.spelled(flag_for_option);
  const bool colour = style_of(os::kStderr).colour;
  std::string text = fmt("{} {}\n", colour ? "\x1b[1;31merror:\x1b[0m" : "error:", printable(message));
  if (!help.empty()) text += fmt("  {} {}\n", colour ? "\x1b[1;36mhelp:\x1b[0m" : "help:", printable(help));
  print_to_stderr(text);
}

os::Context console_context() {
  return {os::own_executable(), nullptr, [shown = std::string()](const std::string& text) mutable {
            if (std::exchange(shown, text) != text && is_smart_terminal(os::kStderr))
              print_to_stderr("\r\x1b[K" + text);
          }};
}

os::Context cancellable_context() {
  os::Context context = console_context();
  context.cancellation = &os::cancel_on_signals();
  return context;
}

}  // namespace whereran::cli
