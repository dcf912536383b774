#include "cli/output.hpp"

#include "cli/console.hpp"
#include "host/identity.hpp"
#include "report/formats/formats.hpp"

namespace whereran::cli {

Flags Output::flags(config::Allowances& allowances) {
  return {{"--allow", "CODE", "Report this finding, but do not fail because of it", Flag::Form::List,
           [&allowances](auto /*label*/, const auto& list) { config::add_codes(list, allowances.allow); }},
          toggle("--json", json, "Print the report as JSON"),
          flag("--output", "FILE", files, "Also write the report to FILE: .json, .html, .md, .xml (JUnit) or .prom"),
          toggle("-v,--verbose", verbose, "Also show the environment, the libraries, the inputs and every CPU node")};
}

void Output::require_writable_files(const Strings& inputs) const {
  for (const auto& path : files) {
    report::renderer_for(path);
    os::require_writable(path);
    const std::string real = os::real_path(path).value_or("");
    if (lower(real).ends_with(".onnx") || lower(real).ends_with(".ort") ||
        std::ranges::contains(inputs, real, [](const auto& input) { return os::real_path(input); }))
      throw InputError(fmt("--output: {} is also an input file of this command", path));
  }
}

bool Output::wants_html() const {
  return std::ranges::any_of(files, [](const auto& path) { return report::renderer_for(path) == report::render_html; });
}

Status Output::deliver(const rules::Report& report, int descriptor) const {
  // One destination that fails does not keep the report from the others.
  std::exception_ptr failure;
  for (const auto& path : files) {
    try {
      const report::Renderer render = report::renderer_for(path);
      os::write_atomically(
          path, render == report::render_markdown ? host::without_own_names(render(report)) : render(report));
    } catch (const InputError&) {
      failure = std::current_exception();
    }
  }
  report::TerminalStyle style = style_of(descriptor);
  style.verbose = verbose;
  const std::string text = json ? report::render_json(report) : report::render_terminal(report, style);
  if (descriptor == os::kStdout) {
    print(text);
  } else {
    std::ignore = os::write_all(descriptor, text);
  }
  if (failure) std::rethrow_exception(failure);
  return report.status;
}

}  // namespace whereran::cli
