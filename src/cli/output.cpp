#include "cli/output.hpp"

#include "cli/console.hpp"
#include "host/identity.hpp"
#include "report/formats/formats.hpp"

namespace whereran {

Flags Output::flags(Allowances& allowances) {
  return {{"--allow", "CODE", "Report this finding, but do not fail because of it", Flag::Form::List,
           [&allowances](auto /*label*/, const auto& list) { add_codes(list, allowances.allow); }},
          toggle("--json", json, "Print the report as JSON"),
          flag("--output", "FILE", files, "Also write the report to FILE: .json, .html, .md, .xml (JUnit) or .prom"),
          toggle("-v,--verbose", verbose, "Also show the environment, the libraries, the inputs and every CPU node")};
}

void Output::require_writable_files(const Strings& inputs) const {
  for (const auto& path : files) {
    renderer_for(path);
    require_writable(path);
    const std::string real = real_path(path).value_or("");
    if (lower(real).ends_with(".onnx") || lower(real).ends_with(".ort") ||
        std::ranges::contains(inputs, real, [](const auto& input) { return real_path(input); }))
      throw InputError(fmt("--output: {} is the file that is being looked at", path));
  }
}

bool Output::wants_html() const {
  return std::ranges::any_of(files, [](const auto& path) { return renderer_for(path) == render_html; });
}

Status Output::deliver(const Report& report, int descriptor) const {
  // One destination that fails does not keep the report from the others.
  std::exception_ptr failure;
  for (const auto& path : files) {
    try {
      const Renderer render = renderer_for(path);
      write_atomically(path, render == render_markdown ? without_own_names(render(report)) : render(report));
    } catch (const InputError&) {
      failure = std::current_exception();
    }
  }
  TerminalStyle style = style_of(descriptor);
  style.verbose = verbose;
  const std::string text = json ? render_json(report) : render_terminal(report, style);
  if (descriptor == kStdout) {
    print(text);
  } else {
    std::ignore = write_all(descriptor, text);
  }
  if (failure) std::rethrow_exception(failure);
  return report.status;
}

}  // namespace whereran
