#include "evidence/request.hpp"

#include "catalog/providers.hpp"

namespace whereran {

int device_index(const ProviderChoice& provider) {
  const auto given = provider.options.find("device_id");
  return given == provider.options.end() ? 0 : static_cast<int>(parse_integer(given->second).value_or(0));
}

std::string cache_folder_of(const std::vector<ProviderChoice>& providers) {
  for (const auto& [id, options] : providers) {
    const auto folder = options.find(std::string(cache_option(id)));
    if (folder != options.end() && !folder->second.empty()) return folder->second;
  }
  return "";
}

bool captures_graph(const std::vector<ProviderChoice>& providers, const Options& session_config) {
  const auto is_on = [](const auto& option) {
    return is_graph_capture_key(option.first) && !is_one_of(lower(option.second), {"0", "false"});
  };
  return std::ranges::any_of(session_config, is_on) ||
         std::ranges::any_of(providers, [&](const auto& choice) { return std::ranges::any_of(choice.options, is_on); });
}

}  // namespace whereran
