#include "rules/nodes/flow.hpp"

namespace whereran::rules::inline nodes {

Flow::Flow(const PlacedGraph& graph) : producer(graph.edges.size()), consumers(graph.edges.size()) {
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const size_t edge : graph.nodes[node].outputs) producer[edge] = node;
    for (const size_t edge : graph.nodes[node].inputs) consumers[edge].push_back(node);
  }
  std::vector<size_t> waiting(graph.nodes.size());
  std::vector<std::vector<size_t>> feeds(graph.nodes.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const size_t edge : graph.nodes[node].inputs) {
      const std::optional<size_t> source = producer[edge];
      if (!source) continue;
      feeds[*source].push_back(node);
      ++waiting[node];
    }
    if (waiting[node] == 0) order.push_back(node);
  }
  for (size_t at = 0; at < order.size(); ++at) {
    for (const size_t next : feeds[order[at]]) {
      if (--waiting[next] == 0) order.push_back(next);
    }
  }
}

bool did_work(const PlacedNode& node) { return !op::is_copy(node.op) && !node.has_body && node.calls != 0U; }

std::optional<uint64_t> elements_of(const Edge& edge) { return edge.dims ? element_count(*edge.dims) : std::nullopt; }

}  // namespace whereran::rules::inline nodes
