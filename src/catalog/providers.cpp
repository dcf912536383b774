#include "catalog/providers.hpp"

namespace whereran::inline catalog {
namespace {

std::string short_name(std::string_view name) { return replace_all(lower(trim(name)), "executionprovider", ""); }

std::string comparable(std::string_view name) {
  std::string text = short_name(name);
  std::erase_if(text, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return text;
}

}  // namespace

const Provider* find_provider(std::string_view name) {
  const std::string wanted = comparable(name);
  for (const Provider& provider : providers()) {
    if (comparable(provider.id) == wanted || comparable(provider.ort_name) == wanted) return &provider;
    for (const auto& alias : provider.aliases.empty() ? Strings{} : split(provider.aliases, ' ')) {
      if (comparable(alias) == wanted) return &provider;
    }
  }
  return nullptr;
}

std::string provider_id(std::string_view name) {
  const Provider* provider = find_provider(name);
  return provider != nullptr ? std::string(provider->id) : short_name(name);
}

std::string plugin_id(std::string_view file_name) {
  const std::string name = comparable(file_name);
  // The longer name wins: tensorrt-rtx over tensorrt.
  std::string_view best;
  for (const Provider& provider : providers()) {
    if (provider.id != kCpu && name.contains(comparable(provider.id)) && provider.id.size() > best.size())
      best = provider.id;
  }
  if (best.empty())
    best = between(file_name, file_name.contains("providers_") ? "providers_" : "lib", ".so").value_or(file_name);
  return provider_id(best);
}

std::string pci_vendor_name(const std::string& id) {
  for (const auto& [known, name] : {std::pair{"10de", "nvidia"}, {"1002", "amd"}, {"8086", "intel"}}) {
    if (id == known) return name;
  }
  return id;
}

const Provider& descriptor_of(std::string_view id) {
  static const Provider plugin{.keys = {.prefers_nhwc = true}, .build = {{Artifact::Context, Artifact::Optimised}}};
  const auto found = std::ranges::find(providers(), id, &Provider::id);
  return found == providers().end() ? plugin : *found;
}

bool runs_on_cpu(std::string_view id) { return descriptor_of(id).proof == Proof::IsCpu; }
bool compiles(std::string_view id) { return descriptor_of(id).style == Style::Compiles; }
bool uses_cuda_memory(std::string_view id) { return descriptor_of(id).memory == Memory::Cuda; }

std::string option_value(const Options& options, std::string_view key) {
  const auto found = options.find(std::string(key));
  return found == options.end() || key.empty() ? "" : found->second;
}

bool may_prefer_nhwc(std::string_view id, const Options& options) {
  const Provider::Keys& keys = descriptor_of(id).keys;
  const std::string layout = replace_all(lower(option_value(options, keys.layout)), "true", "1");
  return keys.prefers_nhwc != (!layout.empty() && layout == keys.other_layout);
}

bool affects_build(std::string_view id, std::string_view key) {
  return std::ranges::any_of(descriptor_of(id).build.affected_by, [&](const auto& part) { return key.contains(part); });
}

bool is_cache_file(std::string_view name) {
  const std::string_view extension = name.substr(std::min(name.rfind('.'), name.size()));
  return std::ranges::any_of(providers(),
                             [&](const Provider& own) { return has(own.build.cache_extensions, extension); });
}

bool is_graph_capture_key(std::string_view key) {
  return std::ranges::any_of(providers(), [&](const Provider& own) {
    return !own.keys.graph_capture.empty() && key.contains(own.keys.graph_capture);
  });
}

Strings provider_ids() {
  Strings ids;
  for (const Provider& provider : providers()) ids.emplace_back(provider.id);
  return ids;
}

}  // namespace whereran::inline catalog
