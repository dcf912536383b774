#pragma once

#include <optional>
#include <unordered_map>

#include "model/edit/lone_node.hpp"
#include "model/lineage.hpp"
#include "placement/placement_log.hpp"

namespace whereran {

/// Finds the node that the provider was offered. After partitioning, ORT fuses and retypes what is left on the CPU.
class OriginFinder {
 public:
  OriginFinder(const Graph& model, const Graph& final_graph, const PlacementLog& log);

  /// `node` is null if the final graph's edges are not known. Nothing, with `placed` marked, for a node that ORT added.
  std::optional<LoneNode> find(PlacedNode& placed, const Node* node) const;
  /// False for a node that ORT made, or changed.
  [[nodiscard]] bool is_in_model(const LoneNode& node) const;
  /// Unknown if neither graph tells.
  [[nodiscard]] Element result_type(const std::string& node) const;

 private:
  [[nodiscard]] std::vector<const Node*> fused_into(const PlacedNode& placed, const Node* node) const;
  [[nodiscard]] bool survives(const std::string& tensor) const;
  [[nodiscard]] bool changes_layout_for_cpu(const Node& node) const;
  [[nodiscard]] LoneNode from_model(const Node& origin, const Node* fused) const;

  const Graph& model_;
  const Graph& final_;
  const PlacementLog& log_;
  std::vector<Lineage> lineage_;
  std::unordered_map<std::string, const Node*> by_name_;
};

}  // namespace whereran
