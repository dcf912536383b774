#include "rules/private_sizes.hpp"

#include <bit>
#include <cmath>
#include <set>

namespace whereran::rules {
namespace {

class PrivateSizes {
 public:
  explicit PrivateSizes(SessionEvidence& session) : seen_(session.seen), graph_(session.graph) {
    for (const InputUsed& input : seen_.inputs) known_.insert(input.dims.begin(), input.dims.end());
    if (graph_) trace();
  }

  void round() {
    if (graph_) round_graph();
    if (!seen_.comparison) return;
    for (OutputDifference& output : seen_.comparison->outputs) round(output);
    for (OutputMetrics& output : seen_.comparison->metrics) {
      if (!is_private(output.name) || !round_both(output.shape, output.reference_shape)) continue;
      round_counts({&output.nans, &output.infinities, &output.reference_nans, &output.reference_infinities});
      if (output.audio) round_counts({&output.audio->samples, &output.audio->reference_samples});
      if (output.picture) output.picture->height = output.picture->width = 0;
    }
  }

 private:
  /// Whether an edge's values, and its size, can be worked back to the values of a given input.
  struct Reach {
    bool has_values = false;
    bool has_size = false;
  };

  void trace() {
    reach_.resize(graph_->edges.size());
    for (size_t edge = 0; edge < reach_.size(); ++edge) {
      const auto input = std::ranges::find(seen_.inputs, graph_->edges[edge].name, &InputUsed::name);
      reach_[edge].has_values = input != seen_.inputs.end() && !input->file.empty();
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const PlacedNode& node : graph_->nodes) {
        const Reach own = reach_of_outputs(node);
        for (const size_t edge : node.outputs) {
          Reach& known = reach_[edge];
          has_grown |= (own.has_values && !known.has_values) || (own.has_size && !known.has_size);
          known = {known.has_values || own.has_values, known.has_size || own.has_size};
        }
      }
    }
    for (size_t edge = 0; edge < reach_.size(); ++edge) {
      const std::optional<Dims>& dims = graph_->edges[edge].dims;
      if (dims && !reach_[edge].has_size) known_.insert(dims->begin(), dims->end());
    }
  }

  [[nodiscard]] Reach reach_of_outputs(const PlacedNode& node) const {
    const bool is_opaque = node.is_partition || (!node.domain.empty() && !node.domain.starts_with("com.m"));
    const auto first_sizing = is_opaque ? std::optional<size_t>(0) : op::first_sizing_input(node.op);
    Reach all;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const Reach& input = reach_[node.inputs[slot]];
      all.has_values |= input.has_size || (input.has_values && !op::reads_only_shape(node.op));
      all.has_size |= input.has_size || (input.has_values && first_sizing && slot >= *first_sizing);
    }
    // A body reads the tensors around it without listing them.
    if (node.has_body) all = {true, true};
    if (op::is_product(node.op)) all.has_values = false;
    if (op::reads_only_shape(node.op)) all.has_size = false;
    return all;
  }

  [[nodiscard]] bool is_private(const std::string& name) const {
    if (!graph_) return true;
    const auto edge = std::ranges::find(graph_->edges, name, &Edge::name);
    return edge == graph_->edges.end() || reach_[static_cast<size_t>(edge - graph_->edges.begin())].has_size;
  }

  /// Returns whether it has a private size.
  bool round(Dims& dims) {
    bool has_any = false;
    for (int64_t& size : dims) {
      if (size <= 0 || known_.contains(size)) continue;
      const int64_t exact = std::exchange(size, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))));
      seen_.has_rounded_sizes |= size != exact;
      has_any = true;
    }
    return has_any;
  }

  bool round_both(Dims& one, Dims& other) {
    const bool has_first = round(one);
    return round(other) || has_first;
  }

  static void round_counts(std::initializer_list<uint64_t*> counts) {
    for (uint64_t* count : counts) *count = *count == 0 ? 0 : std::bit_ceil(*count);
  }

  void round(OutputDifference& output) {
    const bool has_other_size = output.has_other_shape();
    if (!is_private(output.judged_by.empty() ? output.name : output.judged_by) ||
        !round_both(output.dims, output.reference_dims))
      return;
    output.had_other_size = has_other_size;
    round_counts(
        {&output.elements, &output.wrong, &output.not_finite, &output.only_reference_not_finite, &output.excused});
  }

  void round_graph() {
    std::vector<bool> is_rounded(reach_.size());
    for (size_t edge = 0; edge < reach_.size(); ++edge) {
      std::optional<Dims>& dims = graph_->edges[edge].dims;
      is_rounded[edge] = dims && reach_[edge].has_size && round(*dims);
    }
    const auto was_rounded = [&](size_t edge) -> bool { return is_rounded[edge]; };
    for (PlacedNode& node : graph_->nodes) {
      // A Loop's trip count may be an input too.
      const bool is_repeated = node.calls > 1U && !known_.contains(static_cast<int64_t>(*node.calls));
      seen_.has_rounded_sizes |= is_repeated && !std::has_single_bit(*node.calls);
      if (is_repeated) node.calls = std::bit_ceil(*node.calls);
      if (node.arithmetic > 0 && (is_repeated || std::ranges::any_of(node.inputs, was_rounded) ||
                                  std::ranges::any_of(node.outputs, was_rounded)))
        node.arithmetic = std::exp2(std::ceil(std::log2(*node.arithmetic)));
    }
  }

  Observations& seen_;
  std::optional<PlacedGraph>& graph_;
  std::vector<Reach> reach_;
  /// Sizes that say nothing new.
  std::set<int64_t> known_;
};

}  // namespace

void round_private_sizes(SessionEvidence& session) {
  if (!std::ranges::all_of(session.seen.inputs, &std::string::empty, &InputUsed::file)) PrivateSizes(session).round();
}

}  // namespace whereran::rules
