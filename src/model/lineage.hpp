#pragma once

#include <vector>

#include "model/graph.hpp"

namespace whereran::model {

/// From the finest to the coarsest. Float32 also stands for float64.
enum class Arithmetic : uint8_t { Float32, Tf32, Float16, BFloat16, Int8 };

/// What a tensor is computed from. Only values count: a tensor that gives its shape alone passes nothing on.
struct Lineage {
  /// Unknown where neither the model nor its operators tell.
  Element type = Element::Unknown;
  /// It holds floats that rounding can move. Sizes, masks and whole numbers that are kept as floats are not such.
  bool is_real = false;
  /// It is real, or is computed from a tensor that is.
  bool follows_real = false;
  /// A matrix product or a convolution feeds it.
  bool has_products = false;
  /// A real tensor is ranked, compared or rounded on the way, so that a tiny difference can change it outright.
  bool has_jump = false;
  bool is_random = false;
  /// It may hold indices or classes among its other values, as a row of detections does.
  bool has_labels = false;
  /// The coarsest arithmetic on the way. The second also counts what is coarse alike on every provider: stored
  /// weights and quantization.
  Arithmetic computed = Arithmetic::Float32;
  Arithmetic stored = Arithmetic::Float32;
};

/// One for each of the graph's values.
std::vector<Lineage> trace_lineage(const Graph& graph);

/// The arithmetic that a node rounds its own results to.
Arithmetic arithmetic_of(const Node& node, Element result);

/// The node that computes a value, behind any that only reshape, reorder or convert it. Null if there is none.
const Node* last_computation(const Graph& graph, const Value& value);

}  // namespace whereran::model
