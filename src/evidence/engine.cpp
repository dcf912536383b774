#include "evidence/engine.hpp"

#include "util/units.hpp"

namespace whereran::inline evidence {

Options engine_options(const std::string& provider, const std::string& folder, const std::vector<ShapeRange>& shapes) {
  Options options;
  const Provider::Build& build = descriptor_of(provider).build;
  for (const auto& key : folder.empty() ? Strings{} : build.cache_folders) options[key] = folder;
  for (const auto& key : folder.empty() ? Strings{} : build.cache_switches) options[key] = "1";
  // A profile's syntax cannot quote these. TensorRT then learns the range from runs at both of its ends.
  const auto breaks_syntax = [](const ShapeRange& range) { return contains_any(range.input, {":", ","}); };
  if (shapes.empty() || build.profile_prefix.empty() || std::ranges::any_of(shapes, breaks_syntax)) return options;
  for (const auto& [name, dims] :
       {std::pair{"min", &ShapeRange::min}, {"opt", &ShapeRange::opt}, {"max", &ShapeRange::max}}) {
    Strings parts;
    for (const ShapeRange& range : shapes) parts.push_back(fmt("{}:{}", range.input, shape_text(range.*dims)));
    options[fmt("{}{}_shapes", build.profile_prefix, name)] = join(parts, ",");
  }
  return options;
}

}  // namespace whereran::inline evidence
