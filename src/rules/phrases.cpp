#include "rules/phrases.hpp"

#include "catalog/providers.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr size_t kMostOps = 3;

std::string all_on_cpu(const SessionReport& session) {
  const uint64_t nodes = session.cost ? node_count(*session.cost) : 0;
  const std::string ran = ran_text(session, nodes == 0 ? 1 : nodes);
  if (nodes <= 1) return fmt("{} {} on the CPU", nodes == 0 ? "everything" : "its one node", ran);
  return fmt("all {} nodes {} on the CPU", count_text(nodes), ran);
}

}  // namespace

uint64_t node_count(const Cost& cost) {
  uint64_t nodes = 0;
  for (const ProviderShare& share : cost.providers) nodes += share.nodes;
  return nodes;
}

std::string ran_text(const SessionReport& session, uint64_t nodes) {
  if (session.timing.first_run_ms) return "ran";
  return nodes == 1 ? "was placed" : "were placed";
}

std::string copies_text(uint64_t copies, const std::optional<uint64_t>& bytes) {
  if (copies == 0) return "no copies";
  return counted(copies, "copy", "copies") + (bytes ? fmt(" ({})", bytes_text(static_cast<double>(*bytes))) : "");
}

std::string island_text(const Island& island) {
  const std::string what = island.nodes == 1
                               ? join(island.ops)
                               : fmt("{} ({})", counted(island.nodes, "node"), join_some(island.ops, kMostOps));
  return fmt("{}{}: {}{}", what, island.main_node.empty() ? "" : " at " + island.main_node,
             island.cpu_ms ? time_text(*island.cpu_ms) + ", " : "", copies_text(island.copies, island.copied_bytes));
}

std::string summary_text(const SessionReport& session, const Strings& working) {
  Strings wanted = session.requested;
  std::erase(wanted, kCpu);
  const std::string ran = ran_text(session, 1);
  const std::string provider = join(working.empty() ? wanted : working, " and ");
  const std::string device = session.device.name.value_or("its device");
  switch (session.verdict) {
    case Verdict::Cpu:
      if (session.active.empty()) return "could not be loaded on the CPU";
      return fmt("{} on the CPU, {}", ran, session.automatic ? "because this runtime has no GPU provider" : "as asked");
    case Verdict::Fallback:
      return fmt("{} {}, and {}", session.automatic ? "tried" : "asked for", provider, all_on_cpu(session));
    case Verdict::Emulated: return fmt("{} on {}, but that provider's device is really the CPU", ran, provider);
    case Verdict::Partial:
      if (!session.cost) break;
      return fmt("{} on {}, but {} of its {} nodes stayed on the CPU", ran, provider,
                 count_text(session.cost->cpu_nodes), count_text(node_count(*session.cost)));
    case Verdict::Accelerated:
      return fmt("ran on {}, on {}{}", provider, device,
                 session.outputs.result == OutputResult::Mismatch ? ", but its outputs differ" : "");
    case Verdict::Unproven: break;
  }
  if (session.placement == Placement::Full)
    return fmt("{} on {}, but nothing proves that its device is real", ran, provider);
  return session.active.empty() ? "never got as far as a session" : "was loaded, but where its nodes went is unknown";
}

}  // namespace whereran
