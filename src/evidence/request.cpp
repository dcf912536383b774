#include "evidence/request.hpp"

namespace whereran::inline evidence {

ProviderChoice automatic_choice(const Provider& provider) {
  ProviderChoice choice{std::string(provider.id)};
  if (!provider.keys.device.empty()) choice.options.emplace(provider.keys.device, provider.keys.automatic_device);
  return choice;
}

std::string named_device_of(const std::vector<ProviderChoice>& providers) {
  const auto found = std::ranges::find_if(providers, [](const auto& own) { return !own.named_device().empty(); });
  return found == providers.end() ? "" : found->named_device();
}

int device_index(const ProviderChoice& provider) {
  const auto given = provider.options.find("device_id");
  return given == provider.options.end() ? 0 : static_cast<int>(parse_integer(given->second).value_or(0));
}

std::string cache_folder_of(const std::vector<ProviderChoice>& providers) {
  for (const auto& [id, options] : providers) {
    const Strings& keys = descriptor_of(id).build.cache_folders;
    if (!keys.empty() && !option_value(options, keys[0]).empty()) return options.at(keys[0]);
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

Strings narrowing_settings(const std::vector<ProviderChoice>& providers, const Options& session_config) {
  Strings settings;
  for (const ProviderChoice& choice : providers) {
    const Provider& provider = choice.descriptor();
    const auto value_of = [&](std::string_view key) {
      const std::string entry = option_value(session_config, fmt("ep.{}.{}", lower(provider.ort_name), key));
      return lower(entry.empty() ? option_value(choice.options, key) : entry);
    };
    Strings switches{std::string(provider.keys.int64)};
    for (const char* type : {"fp16", "bf16", "fp8", "int8"})
      switches.push_back(fmt("{}{}_enable", provider.precision.option_prefix, type));
    for (const auto& key : switches) {
      if (is_one_of(value_of(key), {"1", "true"})) settings.push_back(fmt("{} with {}", choice.id, key));
    }
    const Strings exact = split(provider.precision.exact_values, ' ');
    if (!provider.precision.exact_option.empty() && !has(exact, value_of(provider.precision.exact_option)))
      settings.push_back(fmt("{} without {}={}", choice.id, provider.precision.exact_option, exact.at(0)));
  }
  return settings;
}

std::string choice_text(const ProviderChoice& choice) {
  Strings settings;
  for (const auto& [key, value] : choice.options) settings.push_back(fmt("{}={}", key, value));
  return settings.empty() ? choice.id : fmt("{}:{}", choice.id, join(settings, ","));
}

}  // namespace whereran::inline evidence
