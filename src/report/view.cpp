#include "report/view.hpp"

#include <cctype>

#include "catalog/providers.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr size_t kMostInputs = 3;

std::string time_or_blank(const std::optional<double>& milliseconds) {
  return milliseconds ? time_text(*milliseconds) : "";
}

/// "node_modules/onnxruntime-node" or ".venv" says more than the long way down from there.
std::string runtime_home(const std::string& path) {
  for (const char* inner : {"/lib/python3", "/lib64/python3", "/onnxruntime/capi/", "/bin/napi-v"}) {
    if (path.contains(inner)) return path.substr(0, path.rfind(inner));
  }
  return path;
}

std::string loaded_text(const SessionReport& session) {
  const std::string version = session.runtime.version ? "ONNX Runtime " + *session.runtime.version : "the runtime";
  return fmt("{}  ({} in {})", session.active.empty() ? "nothing" : join(session.active), version,
             runtime_home(session.runtime.path));
}

std::string assigned_text(const SessionReport& session) {
  if (!session.cost) return session.placement == Placement::None ? "everything to the CPU" : "unknown";
  const Cost& cost = *session.cost;
  const auto is_used = [](const ProviderShare& share) { return share.nodes > 0; };
  const bool is_shared = std::ranges::count_if(cost.providers, is_used) > 1;
  Strings parts;
  for (const ProviderShare& share : cost.providers) {
    if (!is_used(share)) continue;
    std::string part = fmt("{} {}", share.provider, counted(share.nodes, "node"));
    if (share.provider == kCpu && cost.shape_nodes > 0) {
      part += cost.shape_nodes == share.nodes ? " of harmless shape work"
                                              : fmt(", {} of them harmless shape work", count_text(cost.shape_nodes));
    } else if (is_shared && cost.cpu_nodes > 0 && share.provider != kCpu && share.arithmetic_share) {
      part += fmt(" ({} of the arithmetic)", share_text(*share.arithmetic_share));
    }
    parts.push_back(part);
  }
  return join(parts, "; ");
}

std::string executed_text(const Timing& timing) {
  Strings parts;
  if (timing.p50_ms) {
    parts.push_back(fmt("p50 {} in {}{}", time_text(*timing.p50_ms), counted(static_cast<uint64_t>(timing.runs), "run"),
                        timing.cpu_p50_ms ? fmt(" (the CPU alone: {})", time_text(*timing.cpu_p50_ms)) : ""));
  }
  parts.push_back(timing.first_run_ms ? "first run " + time_text(*timing.first_run_ms) : "no run completed");
  if (timing.load_ms) parts.push_back("load " + time_text(*timing.load_ms));
  return join(parts, "; ");
}

std::string hardware_text(const SessionReport& session) {
  const Device& device = session.device;
  return fmt("{}: {}{}", name_of(session.hardware), device.name ? *device.name + "; " : "", device.proof);
}

std::string inputs_text(const std::vector<InputUsed>& inputs) {
  Strings parts;
  for (const InputUsed& input : inputs) parts.push_back(fmt("{} {}", input.name, shape_text(input.dims)));
  const auto generated = std::ranges::count(inputs, "", &InputUsed::file);
  const std::string origin =
      generated == std::ssize(inputs) ? "generated" : fmt("{} given", std::ssize(inputs) - generated);
  return fmt("{}: {}", generated == 0 ? "given" : origin, join_some(parts, kMostInputs));
}

Table environment_table(const Machine& machine, const SessionReport& session) {
  Table table{"Environment", {"part", "value"}};
  table.rows = {{"model", session.model},
                {"runtime", fmt("{} (from {})", session.runtime.path, session.runtime.found_by)},
                {"built in", join(session.built_in)},
                {"CPU", fmt("{}, {}", machine.cpu, counted(static_cast<uint64_t>(machine.cores), "core"))},
                {"OS", fmt("{}, Linux {}, glibc {}", machine.os, machine.kernel, machine.glibc)}};
  for (const Gpu& gpu : machine.gpus) {
    table.rows.push_back(
        {"GPU", fmt("{} {}{}", gpu.name, gpu.pci_address, gpu.driver.empty() ? "" : ", driver " + gpu.driver)});
  }
  if (machine.gpus.empty()) table.rows.push_back({"GPU", "none found"});
  for (const auto& [name, version] : machine.drivers) table.rows.push_back({"driver", fmt("{} {}", name, version)});
  for (const auto& [name, value] : machine.variables) table.rows.push_back({"variable", fmt("{}={}", name, value)});
  return table;
}

Table inputs_table(const SessionReport& session) {
  Table table{"Inputs", {"name", "type", "shape", "values"}};
  for (const InputUsed& input : session.inputs) {
    table.rows.push_back({input.name, std::string(element_name(input.type)), shape_text(input.dims),
                          input.file.empty() ? input.values : input.file});
  }
  return table;
}

Table operators_table(const Cost& cost) {
  Table table{"Work on the CPU, by operator", {"operator", "nodes", "time", "reason", "detail"}};
  for (const OperatorGroup& group : cost.operators) {
    table.rows.push_back({group.op, count_text(group.nodes), time_or_blank(group.cpu_ms),
                          std::string(name_of(group.reason)), group.detail});
  }
  return table;
}

Table islands_table(const Cost& cost) {
  Table table{"CPU islands", {"nodes", "time", "copies", "operators", "at"}};
  for (const Island& island : cost.islands) {
    table.rows.push_back({count_text(island.nodes), time_or_blank(island.cpu_ms),
                          copies_text(island.copies, island.copied_bytes), join_some(island.ops, 4), island.main_node});
  }
  return table;
}

Table nodes_table(const SessionReport& session) {
  Table table{"Nodes on the CPU", {"operator", "reason", "time", "name"}};
  for (const NodeResult& node : session.nodes) {
    if (!node.reason) continue;
    table.rows.push_back(
        {node.op, std::string(name_of(*node.reason)), node.calls == 0U ? "not run" : time_or_blank(node.cpu_ms),
         fmt("{}{}{}", node.name, node.subgraph ? " in " + *node.subgraph : "", node.inferred ? " (inferred)" : "")});
  }
  return table;
}

}  // namespace

std::string verdict_word(const SessionReport& session) {
  std::string word(name_of(session.verdict));
  for (char& c : word) c = static_cast<char>(std::toupper(c));
  return word;
}

std::string headline(const SessionReport& session) {
  constexpr size_t kLongestPath = 40;
  const std::string& path = session.model;
  const bool is_long = path.size() > kLongestPath && path.contains('/');
  return fmt("{} {}", is_long ? "..." + path.substr(path.rfind('/')) : path, session.summary);
}

std::string finding_label(const Finding& finding) {
  return fmt("{}[{}]{}", name_of(finding.severity), finding.code, finding.allowed ? " (allowed)" : "");
}

std::vector<Fact> proof_rows(const SessionReport& session) {
  std::vector<Fact> rows;
  if (!session.requested.empty())
    rows.push_back({"requested", join(session.requested) + (session.automatic ? "  (chosen by whereran)" : "")});
  rows.push_back({"loaded", loaded_text(session)});
  if (session.active.empty()) return rows;
  rows.push_back({"assigned", assigned_text(session)});
  rows.push_back({"executed", executed_text(session.timing)});
  if (session.active.size() > 1 && session.placement != Placement::None)
    rows.push_back({"hardware", hardware_text(session)});
  if (session.outputs.result != OutputResult::NotCompared) {
    const bool match = session.outputs.result == OutputResult::Match;
    rows.push_back({"outputs", fmt("{} the CPU's: {}", match ? "match" : "differ from", session.outputs.detail)});
  }
  if (!session.inputs.empty()) rows.push_back({"inputs", inputs_text(session.inputs)});
  return rows;
}

std::vector<Table> detail_tables(const Report& report, const SessionReport& session) {
  const Cost cost = session.cost.value_or(Cost{});
  std::vector<Table> tables{environment_table(report.environment, session), inputs_table(session),
                            operators_table(cost), islands_table(cost), nodes_table(session)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace whereran
