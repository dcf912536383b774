#include "placement/profile.hpp"

#include <unordered_map>

#include "catalog/providers.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::placement {
namespace {

constexpr std::string_view kSuffix = "_kernel_time";

/// From [{"float":[1,2,4]}, ...]
std::vector<std::pair<Element, Dims>> tensors_in(const Json& list) {
  std::vector<std::pair<Element, Dims>> tensors;
  for (const Json& tensor : list) {
    for (const auto& [type, dims] : tensor.items())
      tensors.emplace_back(element_from_name(lower(type)), dims.get<Dims>());
  }
  return tensors;
}

struct Run {
  std::vector<ProfiledNode> nodes;
  std::unordered_map<std::string, size_t> positions;
};

void add_event(Run& run, const Json& event) {
  std::string name = event.at("name");
  if (!name.ends_with(kSuffix)) return;
  name.resize(name.size() - kSuffix.size());
  const Json& details = event.at("args");
  const std::string op = details.at("op_name");
  const std::string index = details.value("node_index", "");
  const auto [known, added] = run.positions.try_emplace(fmt("{}/{}/{}", index, op, name), run.nodes.size());
  if (added) {
    run.nodes.push_back({.name = name,
                         .op = op,
                         .provider = provider_id(details.value("provider", "")),
                         .is_unnamed = name == fmt("{}_{}", op, index)});
  }
  ProfiledNode& node = run.nodes[known->second];
  ++node.calls;
  node.milliseconds += event.at("dur").get<double>() / 1000;
  node.outputs = tensors_in(details.value("output_type_shape", Json::array()));
}

}  // namespace

std::optional<std::vector<ProfiledNode>> read_profile(std::istream& profile) {
  std::optional<std::vector<ProfiledNode>> last_run;
  Run run;
  // ORT writes one event a line, when it ends, so a run's own event follows those of its nodes.
  for (std::string line; std::getline(profile, line);) {
    if (!line.starts_with('{')) continue;
    try {
      const Json event = json::parse(line.substr(0, line.rfind('}') + 1));
      if (event.at("cat") == "Node") add_event(run, event);
      if (event.at("cat") == "Session" && event.at("name") == "model_run") last_run = std::exchange(run, {}).nodes;
    } catch (const Json::exception&) {
      continue;  // ORT does not escape names. Such a node stays without a time.
    }
  }
  return last_run;
}

}  // namespace whereran::placement
