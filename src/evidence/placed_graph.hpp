#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/element_types.hpp"
#include "catalog/operators.hpp"
#include "evidence/change.hpp"
#include "util/names.hpp"
#include "util/text.hpp"

namespace whereran::inline evidence {

/// Where a tensor's value comes from. LoopState is a Loop body's counter or condition.
enum class Source : uint8_t { Node, Input, Constant, LoopState };
constexpr auto names_of(Source /*tag*/) { return std::array{"node", "input", "constant", "loop-state"}; }

struct Edge {
  std::string name;
  Element type = Element::Unknown;
  /// As it ran, or else as the graph declares it in full.
  std::optional<Dims> dims;
  Source source = Source::Node;
  bool is_model_output = false;
};

/// What ORT's log of a whole model shows on the CPU.
struct CpuTally {
  /// With shape work; and of those, the ones that do more than bookkeeping, and the matrix products.
  uint64_t nodes = 0;
  uint64_t computing = 0;
  uint64_t products = 0;
  /// Of the computing ones.
  Strings operators;
  uint64_t copies = 0;
  /// The CPU has every node, so the log gives only their number.
  bool has_all = false;
};

/// The whole model as it is, and with a change.
struct ChangeTrial {
  CpuTally before;
  CpuTally after;
  /// It was run too, and failed or gave other outputs.
  bool changes_outputs = false;

  /// Less work is on the CPU, and there are no more copies, unless a matrix product has moved in return.
  [[nodiscard]] bool places_better() const {
    if (before.has_all || after.has_all) return !after.has_all;
    const bool has_less = std::pair(after.computing, after.nodes) < std::pair(before.computing, before.nodes);
    return has_less && (after.copies <= before.copies || after.products < before.products);
  }
  [[nodiscard]] bool is_improvement() const { return places_better() && !changes_outputs; }
};

/// The best rewrite of a node that the provider takes.
enum class KnownCure : uint8_t { None, Inexact, Exact };
constexpr auto names_of(KnownCure /*tag*/) { return std::array{"none", "inexact", "exact"}; }

/// What a provider answered when it was given one node alone, as it is and changed in one way at a time.
struct Probe {
  std::string provider;
  /// The operator that was asked about: the model's own, where ORT has since fused or rewritten it.
  std::string op;
  int64_t opset = 0;
  /// Nothing if the node could not be made to stand alone, or the time for probes ran out.
  std::optional<bool> taken_as_it_is;
  /// The model's own nodes that it stands for, and the change with which the provider took them.
  Strings nodes;
  std::optional<ProbeChange> change;
  int variants_tried = 0;
  /// Nothing if the whole model was not tried with that change, or did not load.
  std::optional<ChangeTrial> trial;
  KnownCure rewrite = KnownCure::None;
};

struct PlacedNode {
  std::string name;
  std::string op;
  std::string domain;
  std::string provider;
  /// Empty in the main graph, else the way down to its body: "choose/then_branch".
  std::string subgraph;
  /// Indices into PlacedGraph::edges. An omitted optional input has no entry.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  /// The model's nodes inside a compiled partition, where the runtime tells.
  Strings members;
  bool is_partition = false;
  /// It holds subgraphs, whose nodes' times are part of its own.
  bool has_body = false;
  /// An activation is fused into it.
  bool has_activation = false;
  /// The provider could run it, and ORT chose the CPU because its inputs are there.
  bool forced_to_cpu = false;
  /// ORT added it to serve other CPU nodes: a layout or precision conversion.
  bool serves_cpu_nodes = false;
  /// Its provider is inferred: others of its name and operator are elsewhere, and ORT's log does not tell them apart.
  bool inferred = false;
  /// Index into PlacedGraph::probes.
  std::optional<size_t> probe;
  /// In one profiled run. Nothing where no profile covers it.
  std::optional<uint64_t> calls;
  /// Only for nodes on the CPU: elsewhere a profile gives launch times.
  std::optional<double> cpu_ms;
  /// Estimated operations in one run.
  std::optional<double> arithmetic;
};

/// What is known of a graph whose providers an application's session gave. In a Rough one no run gave the shapes, or a
/// CPU node's edges are in doubt. A Bare one may also have nodes on the CPU that it does not show there.
enum class Detail : uint8_t { Whole, Rough, Bare };
constexpr auto names_of(Detail /*tag*/) { return std::array{"whole", "rough", "bare"}; }

/// The graph that ORT runs, with every node's provider.
struct PlacedGraph {
  std::vector<PlacedNode> nodes;
  std::vector<Edge> edges;
  std::vector<Probe> probes;
  /// The edges are those of ORT's final graph, so that copies appear as nodes with edges.
  bool edges_are_final = false;
  /// ORT's log, graph and profile disagree in this way, so the placement is not trusted.
  std::string conflict;
  Detail detail = Detail::Whole;
  /// Its session is an application's that has yet to run, so the sizes of its tensors prove nothing.
  bool has_guessed_sizes = false;
};

}  // namespace whereran::inline evidence
