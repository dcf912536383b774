#include "evidence/engine.hpp"

#include "catalog/providers.hpp"
#include "util/units.hpp"

namespace whereran {

Options engine_options(const std::string& provider, const std::string& folder, const std::vector<ShapeRange>& shapes) {
  Options options;
  if (!folder.empty() && !cache_option(provider).empty()) options[std::string(cache_option(provider))] = folder;
  if (!folder.empty() && provider == "tensorrt") {
    options.insert(
        {{"trt_engine_cache_enable", "1"}, {"trt_timing_cache_enable", "1"}, {"trt_timing_cache_path", folder}});
  }
  if (shapes.empty() || profile_prefix(provider).empty()) return options;
  for (const auto& [name, dims] :
       {std::pair{"min", &ShapeRange::min}, {"opt", &ShapeRange::opt}, {"max", &ShapeRange::max}}) {
    Strings parts;
    for (const ShapeRange& range : shapes) parts.push_back(fmt("{}:{}", range.input, shape_text(range.*dims)));
    options[fmt("{}{}_shapes", profile_prefix(provider), name)] = join(parts, ",");
  }
  return options;
}

}  // namespace whereran
