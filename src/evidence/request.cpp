#include "evidence/request.hpp"

#include "catalog/providers.hpp"

namespace whereran {

bool captures_graph(const std::vector<ProviderChoice>& providers, const Options& session_config) {
  const auto is_on = [](const auto& option) { return is_graph_capture_key(option.first) && option.second != "0"; };
  return std::ranges::any_of(session_config, is_on) ||
         std::ranges::any_of(providers, [&](const auto& choice) { return std::ranges::any_of(choice.options, is_on); });
}

}  // namespace whereran
