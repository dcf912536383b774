#include "report/formats/formats.hpp"

namespace whereran::report::inline formats {

Renderer renderer_for(const std::string& path) {
  const std::array<std::pair<std::string_view, Renderer>, 5> renderers{{{".json", render_json},
                                                                        {".html", render_html},
                                                                        {".md", render_markdown},
                                                                        {".xml", render_junit},
                                                                        {".prom", render_prometheus}}};
  for (const auto& [extension, renderer] : renderers) {
    if (lower(path).ends_with(extension)) return renderer;
  }
  throw InputError(fmt("--output: the name \"{}\" does not say which format to write", path),
                   "end it in .json, .html, .md, .xml (JUnit) or .prom (Prometheus)");
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

}  // namespace whereran::report::inline formats
