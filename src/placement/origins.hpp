#pragma once

#include <optional>
#include <unordered_map>

#include "model/edit/lone_node.hpp"
#include "model/lineage.hpp"
#include "placement/placement_log.hpp"

namespace whereran::placement {

/// Finds the node that the provider was offered. After partitioning, ORT fuses and retypes what is left on the CPU.
class OriginFinder {
 public:
  OriginFinder(const model::Graph& model, const model::Graph& final_graph, const PlacementLog& log);

  /// `node` is null if the final graph's edges are not known. Nothing, with `placed` marked, for a node that ORT added.
  std::optional<model::LoneNode> find(PlacedNode& placed, const model::Node* node) const;
  /// False for a node that ORT made, or changed.
  [[nodiscard]] bool is_in_model(const model::LoneNode& node) const;
  /// Unknown if neither graph tells.
  [[nodiscard]] Element result_type(const std::string& node) const;

 private:
  /// Null if the model has no node of this name.
  [[nodiscard]] const model::Node* named(const std::string& name) const;
  [[nodiscard]] std::vector<const model::Node*> fused_into(const PlacedNode& placed, const model::Node* node) const;
  [[nodiscard]] bool survives(const std::string& tensor) const;
  [[nodiscard]] bool changes_layout_for_cpu(const model::Node& node) const;
  [[nodiscard]] model::LoneNode from_model(const model::Node& origin, const model::Node* fused) const;

  const model::Graph& model_;
  const model::Graph& final_;
  const PlacementLog& log_;
  std::vector<model::Lineage> lineage_;
  std::vector<model::Lineage> final_lineage_;
  std::unordered_map<std::string, const model::Node*> by_name_;
};

}  // namespace whereran::placement
