#pragma once

#include "rules/report.hpp"

/// A report as a file. Each renderer keeps the user's text from being read as markup.
namespace whereran::report::inline formats {

using Renderer = std::string (*)(const rules::Report&);

/// By the path's extension, in any letter case. Throws InputError if there is no such format.
Renderer renderer_for(const std::string& path);

std::string render_json(const rules::Report& report);
/// For a bug report, so it is redacted.
std::string render_markdown(const rules::Report& report);
std::string render_html(const rules::Report& report);
std::string render_junit(const rules::Report& report);
std::string render_prometheus(const rules::Report& report);

/// The same, with the GPUs as they are now.
std::string render_metrics(const rules::Report& report, const std::vector<GpuLoad>& gpus);

/// Reads what render_json wrote, in UTF-8 or UTF-16. Throws FormatError.
rules::Report parse_report(std::string_view bytes);

/// Printable text for an element or a quoted attribute of HTML or XML.
std::string escape_markup(std::string_view text);

}  // namespace whereran::report::inline formats
