// The key-value cache of a model that generates tokens.

#include <set>

#include "catalog/decoders.hpp"
#include "rules/phrases.hpp"
#include "rules/session/findings.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline session {
namespace {

struct CacheUse {
  uint64_t tensors = 0;
  /// Of a node on the CPU that reads the values of one, if there is such a node.
  std::string cpu_op;
};

CacheUse cache_use(const PlacedGraph& graph) {
  std::set<size_t> tensors;
  CacheUse use;
  for (const PlacedNode& node : graph.nodes) {
    for (const size_t edge : node.inputs) {
      if (graph.edges[edge].source != Source::Input || !is_cache_input(graph.edges[edge].name)) continue;
      tensors.insert(edge);
      if (runs_on_cpu(node.provider) && !op::reads_only_shape(node.op) && !op::is_copy(node.op)) use.cpu_op = node.op;
    }
  }
  use.tensors = tensors.size();
  return use;
}

/// Nothing if the inputs do not show it.
std::optional<uint64_t> bytes_for_a_token(const std::vector<InputUsed>& inputs) {
  uint64_t bytes = 0;
  for (const InputUsed& input : inputs) {
    if (!is_growing_cache(input.name) || input.dims.size() < 3) continue;
    Dims dims = input.dims;
    dims.front() = dims[dims.size() - 2] = 1;
    bytes += byte_count(input.type, element_count(dims).value_or(0));
  }
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

}  // namespace

void add_cache_findings(const SessionCase& session, Findings& findings) {
  const SessionEvidence& evidence = session.evidence;
  if (!evidence.graph || evidence.plan.is_for_gate || std::ranges::all_of(session.working, runs_on_cpu)) return;
  const CacheUse use = cache_use(*evidence.graph);
  if (evidence.watched ? !evidence.watched->alike.has_cache_on_host : use.tensors == 0) return;
  Finding finding{
      .code = Code::CacheOnHost,
      .severity = Severity::Note,
      .message = evidence.watched ? "the application passes the key-value cache from the host, so the "
                                    "cache crosses to the device and back on every run"
                                  : "without IO binding, the key-value cache crosses to the device and "
                                    "back to the host on every run",
      .help = "`whereran bench MODEL --generate 32` shows what keeping it on the device gains, and the code"};
  if (!use.cpu_op.empty()) {
    finding.message = fmt("{} on the CPU {} the key-value cache, so the cache cannot stay on the device", use.cpu_op,
                          evidence.plan.predicts ? "would read" : "reads");
    finding.help = "move that node to the device first";
  }
  if (const auto bytes = bytes_for_a_token(evidence.seen.inputs)) {
    finding.evidence.push_back(
        {"cache", fmt("{}, {} more with each token", counted(use.tensors, "tensor"), size_text(*bytes))});
  }
  findings.push_back(std::move(finding));
}

}  // namespace whereran::rules::inline session
