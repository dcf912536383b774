#include "commands/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <exception>

#include "host/identity.hpp"
#include "report/formats.hpp"
#include "util/error.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

constexpr int64_t kNarrowest = 40;

bool is_smart_terminal(int descriptor) { return isatty(descriptor) != 0 && environment_variable("TERM") != "dumb"; }

}  // namespace

TerminalStyle style_of(int descriptor) {
  TerminalStyle style{.colour = is_smart_terminal(descriptor) && !environment_variable("NO_COLOR")};
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  const int64_t columns = parse_integer(environment_variable("COLUMNS").value_or("")).value_or(size.ws_col);
  if (columns >= kNarrowest) style.width = columns;
  return style;
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE)
    throw InputError("cannot write to stdout: " + system_error_text());
}

void print_error(std::string_view message, std::string_view help) {
  const bool colour = style_of(STDERR_FILENO).colour;
  std::string text = fmt("{} {}\n", colour ? "\x1b[1;31merror:\x1b[0m" : "error:", printable(message));
  if (!help.empty()) text += fmt("  {} {}\n", colour ? "\x1b[1;36mhelp:\x1b[0m" : "help:", printable(help));
  std::ignore = write_all(STDERR_FILENO, text);
}

void Progress::show(std::string_view text) {
  if (text == shown_ || !is_smart_terminal(STDERR_FILENO)) return;
  shown_ = text;
  std::ignore = write_all(STDERR_FILENO, fmt("\r\x1b[K{}", text));
}

void Progress::show_on_new_line(std::string_view text) {
  if (is_smart_terminal(STDERR_FILENO)) std::ignore = write_all(STDERR_FILENO, "\n");
  show(text);
}

void require_outputs(const ReportFlags& flags, const std::string& input) {
  for (const auto& path : flags.outputs) {
    renderer_for(path);
    require_writable(path);
    if (exists(path) && real_path(path) == real_path(input))
      throw InputError(fmt("--output: {} is the file that is being looked at", path));
  }
}

bool wants_html(const ReportFlags& flags) {
  return std::ranges::any_of(flags.outputs, [](const auto& path) { return renderer_for(path) == render_html; });
}

void deliver(const Report& report, const ReportFlags& flags, int descriptor) {
  // One destination that fails does not keep the report from the others.
  std::exception_ptr failure;
  for (const auto& path : flags.outputs) {
    try {
      const Renderer render = renderer_for(path);
      write_atomically(path, render == render_markdown ? without_own_names(render(report)) : render(report));
    } catch (const InputError&) {
      failure = std::current_exception();
    }
  }
  TerminalStyle style = style_of(descriptor);
  style.verbose = flags.verbose;
  const std::string text = flags.json ? render_json(report) : render_terminal(report, style);
  if (descriptor == STDOUT_FILENO) {
    print(text);
  } else {
    std::ignore = write_all(descriptor, text);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace whereran
