#include "placement/join.hpp"

#include <deque>
#include <ranges>

#include "model/arithmetic.hpp"

namespace whereran::placement {
namespace {

std::string key_of(const std::string& op, const std::string& name) { return op + " " + name; }

std::vector<size_t> present(std::vector<size_t> values) {
  std::erase(values, model::kOmitted);
  return values;
}

/// How likely a node is to be on the CPU, from its neighbours: data passes between devices only through a copy.
/// Integers prove less, because a GPU kernel may take them from, or leave them in, host memory.
int cpu_likelihood(const model::Graph& graph, const model::Node& node, const Strings& providers) {
  int score = 0;
  const auto weigh = [&](const model::Value& value, size_t neighbour, std::string_view copy_with_cpu_side) {
    if (neighbour == model::kOmitted || providers[neighbour].empty()) return;
    const model::Node& other = graph.nodes[neighbour];
    const bool is_cpu_side = op::is_copy(other.op) ? other.op == copy_with_cpu_side : providers[neighbour] == kCpu;
    score += (is_cpu_side ? 1 : -1) * (is_index_type(value.type) ? 2 : 100);
  };
  for (const size_t input : present(node.inputs))
    weigh(graph.values[input], graph.values[input].producer, "MemcpyToHost");
  for (const size_t output : present(node.outputs)) {
    for (const size_t consumer : graph.values[output].consumers)
      weigh(graph.values[output], consumer, "MemcpyFromHost");
    if (is_index_type(graph.values[output].type)) ++score;
  }
  return score;
}

/// Nodes inlined from a function have no names, so the log may give several providers for one key. The counts are
/// exact; the likeliest nodes get the CPU's share.
void settle_namesakes(const model::Graph& graph, std::vector<size_t> group, Strings choices, Strings& providers) {
  std::ranges::stable_partition(choices, [](const std::string& provider) { return provider == kCpu; });
  std::map<size_t, int> scores;
  for (const size_t node : group) scores[node] = cpu_likelihood(graph, graph.nodes[node], providers);
  std::ranges::stable_sort(group, std::greater(), [&](size_t node) { return scores[node]; });
  for (size_t i = 0; i < group.size(); ++i) providers[group[i]] = choices[i];
}

/// ORT gives only a count when one provider has everything.
std::vector<PlacementLog::Entry> entries_of(const model::Graph& graph, const PlacementLog& log,
                                            const Strings& compiled) {
  if (log.counts.size() != 1) return log.nodes;
  const auto& [provider, count] = *log.counts.begin();
  std::vector<PlacementLog::Entry> entries;
  if (has(compiled, provider)) {
    for (size_t i = 1; i <= count; ++i) entries.push_back({"Partition", fmt("{} partition {}", provider, i), provider});
  } else {
    for (const model::Node& node : graph.nodes) entries.push_back({node.op, node.name, provider});
  }
  return entries;
}

/// The profile's entry for each node of the graph; null where it did not run.
std::vector<const ProfiledNode*> match_profile(Joined& joined, const std::vector<ProfiledNode>& profile) {
  // Namesakes run in the order in which the graph lists them, provider by provider.
  const bool by_provider = joined.placed.edges_are_final;
  std::unordered_map<std::string, std::deque<size_t>> waiting;
  std::unordered_set<std::string> named;
  for (size_t i = 0; i < joined.graph.nodes.size(); ++i) {
    const std::string key = key_of(joined.graph.nodes[i].op, joined.graph.nodes[i].name);
    waiting[key_of(by_provider ? joined.placed.nodes[i].provider : "", key)].push_back(i);
    named.insert(key);
  }
  std::vector<const ProfiledNode*> matched(joined.graph.nodes.size());
  for (const ProfiledNode& entry : profile) {
    std::string key = key_of(entry.op, entry.name);
    if (entry.is_unnamed && !named.contains(key)) key = key_of(entry.op, "");
    const auto queue = waiting.find(key_of(by_provider ? entry.provider : "", key));
    if (queue == waiting.end() && by_provider && named.contains(key)) {
      joined.placed.conflict = fmt("ORT's profile has {} on {}, and its log does not", key, entry.provider);
    }
    if (queue == waiting.end() || queue->second.empty()) continue;
    matched[queue->second.front()] = &entry;
    queue->second.pop_front();
  }
  return matched;
}

void record_shapes(model::Graph& graph, const std::vector<InputUsed>& inputs,
                   const std::vector<const ProfiledNode*>& matched) {
  for (const size_t index : graph.inputs) {
    const auto used = std::ranges::find(inputs, graph.values[index].name, &InputUsed::name);
    if (used != inputs.end()) graph.values[index].dims = used->dims;
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto outputs = present(graph.nodes[i].outputs);
    if (matched[i] == nullptr || matched[i]->outputs.size() != outputs.size()) continue;
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      model::Value& value = graph.values[outputs[slot]];
      value.dims = matched[i]->outputs[slot].second;
      if (value.type == Element::Unknown && value.other_type.empty()) value.type = matched[i]->outputs[slot].first;
    }
  }
}

/// ORT saves no types for the tensors that it adds itself, most of which are one side of a copy or a cast.
void fill_in_added_tensors(model::Graph& graph) {
  for (const model::Node& node : graph.nodes) {
    const auto inputs = present(node.inputs);
    const auto outputs = present(node.outputs);
    if (inputs.size() != 1 || outputs.size() != 1 || !(op::is_copy(node.op) || node.op == "Cast")) continue;
    model::Value& input = graph.values[inputs[0]];
    model::Value& output = graph.values[outputs[0]];
    if (!input.dims) input.dims = output.dims;
    if (!output.dims) output.dims = input.dims;
    if (node.op == "Cast") {
      output.type = node.cast_type();
    } else {
      input.type = output.type = std::max(input.type, output.type);
    }
  }
}

}  // namespace

PlacedNode place(const model::Node& node, const std::string& provider, const PlacementLog& log) {
  return {.name = node.name,
          .op = node.op,
          .domain = node.domain,
          .provider = provider,
          .subgraph = node.subgraph,
          .inputs = present(node.inputs),
          .outputs = present(node.outputs),
          .has_body = node.has_body,
          .has_activation = node.attribute("activation") != nullptr,
          .forced_to_cpu = provider == kCpu && log.forced.contains(node.name),
          .serves_cpu_nodes = is_one_of(node.op, {"ReorderInput", "ReorderOutput"}) ||
                              (node.op == "Cast" && node.name.starts_with(op::kCastPrefix))};
}

PlacedNode make_partition(const model::Graph& graph, PlacedNode partition, const std::vector<size_t>& members) {
  partition.is_partition = true;
  const std::unordered_set<size_t> inside(members.begin(), members.end());
  std::unordered_set<size_t> listed;
  for (const size_t member : members) {
    const model::Node& node = graph.nodes[member];
    for (const size_t input : present(node.inputs)) {
      if (!inside.contains(graph.values[input].producer) && listed.insert(input).second)
        partition.inputs.push_back(input);
    }
    for (const size_t output : present(node.outputs)) {
      const model::Value& value = graph.values[output];
      const auto is_outside = [&](size_t consumer) { return !inside.contains(consumer); };
      if (value.is_model_output || std::ranges::any_of(value.consumers, is_outside))
        partition.outputs.push_back(output);
    }
  }
  return partition;
}

Joined join_final(model::Graph graph, const PlacementLog& log) {
  fill_in_added_tensors(graph);
  Joined joined{.placed = {.edges_are_final = true}};
  size_t logged = 0;
  for (const auto& [provider, count] : log.counts) logged += count;
  if (logged != graph.nodes.size()) {
    joined.placed.conflict = fmt("ORT's log places {} nodes, and its graph has {}", logged, graph.nodes.size());
  }

  std::unordered_map<std::string, Strings> choices;
  std::map<std::string, std::vector<size_t>> groups;
  for (const auto& entry : entries_of(graph, log, {})) choices[key_of(entry.op, entry.name)].push_back(entry.provider);
  for (size_t i = 0; i < graph.nodes.size(); ++i) groups[key_of(graph.nodes[i].op, graph.nodes[i].name)].push_back(i);
  Strings providers(graph.nodes.size());
  std::unordered_set<std::string> mixed;
  for (const auto& [key, group] : groups) {
    const Strings& found = choices[key];
    if (found.size() != group.size()) {
      joined.placed.conflict = fmt("ORT's log and its graph disagree about the node {}", key);
    } else if (std::ranges::count(found, found[0]) != std::ssize(found)) {
      mixed.insert(key);
    } else {
      for (const size_t node : group) providers[node] = found[0];
    }
  }
  // Each round lets what is known of one group reach its neighbours.
  for (int round = 0; round < 3; ++round) {
    for (const auto& [key, group] : groups) {
      if (mixed.contains(key)) settle_namesakes(graph, group, choices[key], providers);
    }
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const model::Node& node = graph.nodes[i];
    joined.placed.nodes.emplace_back(place(node, providers[i], log)).inferred =
        mixed.contains(key_of(node.op, node.name));
    joined.parts.push_back({i});
  }
  joined.graph = std::move(graph);
  return joined;
}

Joined join_earlier(model::Graph graph, const PlacementLog& log, const std::vector<Assignment>& assignments,
                    const Strings& compiled) {
  Joined joined;
  std::unordered_map<std::string, size_t> unclaimed;
  for (size_t i = 0; i < graph.nodes.size(); ++i) unclaimed.try_emplace(graph.nodes[i].name, i);
  std::map<std::string, std::deque<size_t>> partitions;
  std::vector<size_t> rewritten;
  for (const auto& entry : entries_of(graph, log, compiled)) {
    const auto known = unclaimed.find(entry.name);
    const size_t position = joined.placed.nodes.size();
    auto& parts = joined.parts.emplace_back();
    if (known != unclaimed.end() && graph.nodes[known->second].op == entry.op) {
      joined.placed.nodes.push_back(place(graph.nodes[known->second], entry.provider, log));
      parts.push_back(known->second);
      unclaimed.erase(known);
      continue;
    }
    const PlacedNode& node =
        joined.placed.nodes.emplace_back(place({.name = entry.name, .op = entry.op}, entry.provider, log));
    if (op::is_copy(entry.op) || node.serves_cpu_nodes) continue;
    if (has(compiled, entry.provider)) {
      partitions[entry.provider].push_back(position);
    } else {
      rewritten.push_back(position);
    }
  }

  // ORT makes partitions in the order in which it records their assignments.
  std::map<std::string, std::deque<size_t>> unfilled = partitions;
  for (const Assignment& assignment : assignments) {
    auto& queue = unfilled[assignment.provider];
    const auto is_free = [&](const std::string& name) { return unclaimed.contains(name); };
    if (queue.empty() || std::ranges::none_of(assignment.nodes, is_free)) continue;
    for (const auto& name : assignment.nodes) {
      joined.placed.nodes[queue.front()].members.push_back(name);
      if (const auto member = unclaimed.extract(name)) joined.parts[queue.front()].push_back(member.mapped());
    }
    if (queue.size() > 1) queue.pop_front();
  }
  // What is left was fused after partitioning, or is in a partition that an older runtime does not list.
  auto left = std::ranges::to<std::vector>(std::views::values(unclaimed));
  std::ranges::sort(left);
  const bool in_partition = assignments.empty() && !partitions.empty();
  for (size_t i = 0; i < left.size() && (in_partition || !rewritten.empty()); ++i) {
    joined.parts[in_partition ? partitions.begin()->second[0] : rewritten[i * rewritten.size() / left.size()]]
        .push_back(left[i]);
  }
  for (const auto& [provider, positions] : partitions) {
    for (const size_t at : positions)
      joined.placed.nodes[at] = make_partition(graph, joined.placed.nodes[at], joined.parts[at]);
  }
  joined.graph = std::move(graph);
  return joined;
}

void take_run_of(const Joined& other, Joined& joined) {
  for (model::Value& value : joined.graph.values) {
    // The CPU keeps a float16 tensor under another name, and a copy adds its provider's to the name.
    const std::string name = value.name.substr(0, value.name.find("_CUDAExecutionProvider"));
    const model::Value* known = other.graph.find_value(name);
    if (known == nullptr) known = other.graph.find_value(std::string(op::kCastPrefix) + name);
    if (known != nullptr && known->dims && element_count(*known->dims)) {
      value.dims = known->dims;
    } else if (value.dims && !element_count(*value.dims)) {
      value.dims.reset();
    }
  }
  fill_in_added_tensors(joined.graph);
  add_costs(joined, {}, std::nullopt);
  std::unordered_map<std::string, uint64_t> calls{{"", 1}};
  for (const PlacedNode& node : other.placed.nodes)
    calls[node.subgraph] = std::max(calls[node.subgraph], node.calls.value_or(0));
  for (PlacedNode& node : joined.placed.nodes) {
    if (!calls.contains(node.subgraph)) continue;
    node.calls = calls[node.subgraph];
    if (node.arithmetic || node.calls == 0U)
      node.arithmetic = node.arithmetic.value_or(0) * static_cast<double>(calls[node.subgraph]);
  }
}

void add_costs(Joined& joined, const std::vector<InputUsed>& inputs,
               const std::optional<std::vector<ProfiledNode>>& profile) {
  model::Graph& graph = joined.graph;
  const auto matched = profile ? match_profile(joined, *profile) : std::vector<const ProfiledNode*>(graph.nodes.size());
  record_shapes(graph, inputs, matched);

  joined.placed.edges.clear();
  for (const model::Value& value : graph.values) {
    const bool is_known = value.dims && element_count(*value.dims);
    joined.placed.edges.push_back(
        {value.name, value.type, is_known ? value.dims : std::nullopt, value.source, value.is_model_output});
  }
  for (size_t i = 0; i < joined.parts.size(); ++i) {
    if (joined.parts[i].empty()) continue;
    PlacedNode& node = joined.placed.nodes[i];
    uint64_t calls = 0;
    double milliseconds = 0;
    node.arithmetic.reset();
    for (const size_t part : joined.parts[i]) {
      const uint64_t part_calls = matched[part] != nullptr ? matched[part]->calls : 0;
      const auto once = profile && part_calls == 0 ? 0 : model::estimate_arithmetic(graph, graph.nodes[part]);
      if (once) node.arithmetic = node.arithmetic.value_or(0) + (*once * static_cast<double>(profile ? part_calls : 1));
      calls = std::max(calls, part_calls);
      milliseconds += matched[part] != nullptr ? matched[part]->milliseconds : 0;
    }
    if (profile) node.calls = calls;
    if (profile && runs_on_cpu(node.provider)) node.cpu_ms = milliseconds;
  }
}

}  // namespace whereran::placement
