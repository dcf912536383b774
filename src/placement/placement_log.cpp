#include "placement/placement_log.hpp"

#include "catalog/providers.hpp"

namespace whereran::placement {

void PlacementLog::read(std::string_view message) {
  const size_t open = message.find(" (");
  if (entries_due_ > 0 && message.starts_with("  ") && message.ends_with(')') && open != std::string_view::npos) {
    nodes.push_back({.op = std::string(trim(message.substr(0, open))),
                     .name = std::string(message.substr(open + 2, message.size() - open - 3)),
                     .provider = provider_});
    --entries_due_;
    return;
  }
  if (message == "Node placements") {
    complete = true;
    counts.clear();
    nodes.clear();
    return;
  }
  const bool is_all = message.starts_with(" All nodes placed on [");
  if (is_all || message.starts_with(" Node(s) placed on [")) {
    provider_ = provider_id(between(message, "[", "]").value_or(""));
    const auto count = parse_integer(trim(between(message, "Number of nodes: ", "").value_or("")));
    counts[provider_] = static_cast<size_t>(std::max<int64_t>(0, count.value_or(0)));
    entries_due_ = is_all ? 0 : counts[provider_];
    return;
  }
  // A plugin provider leaves out the colon.
  auto name = between(message, "Force fallback to CPU execution for node: ", " because the CPU");
  if (!name) name = between(message, "Force fallback to CPU execution for node ", " because the CPU");
  if (name && !name->empty()) forced.emplace(*name);
  if (contains_any(message, {"kernel not found in registries", "kernel not supported"})) {
    name = between(message, " node name: ", "");
    if (name && !name->empty()) declined.emplace(*name);
  }
}

}  // namespace whereran::placement
