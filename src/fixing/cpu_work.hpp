#pragma once

#include "evidence/evidence.hpp"
#include "rewrite/plan.hpp"

namespace whereran::fixing {

/// How much of a model is on the CPU, summed over the runtimes.
struct CpuScore {
  /// Real work, and of that the matrix products.
  uint64_t nodes = 0;
  uint64_t products = 0;
  uint64_t copies = 0;
  /// The runtimes on which the provider has no node.
  uint64_t fallbacks = 0;

  /// Less work is on the CPU, and there are no more copies, unless a product has moved or no work is left.
  [[nodiscard]] bool is_better_than(const CpuScore& other) const;
};

/// A model as one runtime places it, by the same rules as in a check.
struct PlacedModel {
  PlacedGraph graph;
  /// The indices of the nodes that do real work on the CPU.
  std::vector<size_t> cpu_work;
  CpuScore score;
};
using Placements = std::vector<PlacedModel>;

/// `checked` tells which providers there are. Nothing if the placement is unknown.
std::optional<PlacedModel> judge_placement(PlacedGraph graph, const SessionEvidence& checked);

CpuScore score_of(const Placements& placements);
/// Better in all, and worse on no runtime.
bool is_better(const Placements& one, const Placements& other);

/// Finds the nodes of a model behind those of ORT's final graph, which has fused, expanded and added some.
class Origins {
 public:
  Origins(const rewrite::Analysis& analysis, const PlacedGraph& graph);

  [[nodiscard]] std::vector<const rewrite::Node*> of(const PlacedNode& node) const;

 private:
  const rewrite::Analysis& analysis_;
  const PlacedGraph& graph_;
  std::unordered_multimap<std::string, const rewrite::Node*> producers_;
  std::unordered_map<std::string, const rewrite::Node*> by_name_;
  std::unordered_set<std::string> surviving_;
  std::vector<std::vector<size_t>> readers_;
};

/// The tensors that are copied between the CPU and the device.
std::unordered_set<std::string> copied_tensors(const Placements& placements);

}  // namespace whereran::fixing
