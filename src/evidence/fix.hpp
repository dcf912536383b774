#pragma once

#include "evidence/placed_graph.hpp"
#include "evidence/tuning.hpp"

/// What fix does to a model.
namespace whereran::inline evidence {

/// A provider's answer to one node. Mostly: ORT expands the node, and only bookkeeping stays on the CPU.
enum class Taken : uint8_t { Invalid, No, Mostly, Yes };
constexpr auto names_of(Taken /*tag*/) { return std::array{"invalid", "no", "mostly", "yes"}; }

struct NodeRewrite {
  std::string node;
  std::string op;
  std::string rule;
  bool exact = true;
  /// The index of its model in Fix::models.
  size_t model = 0;
  /// How many nodes compute it now, without constants.
  uint64_t nodes = 0;
  /// If it is not exact: what it changes.
  std::string change;
};

/// A node that still does real work on the CPU.
struct LeftNode {
  std::string node;
  std::string op;
  std::string why;
  size_t model = 0;
};

/// Sensitive: the outputs differ, and rounding errors move the original's as far. Approximate: they differ as inexact
/// rewrites must. Unjudged: the outputs are random, or cannot be read.
enum class Agreement : uint8_t { Match, Unjudged, Approximate, Sensitive, Wrong };
constexpr auto names_of(Agreement /*tag*/) {
  return std::array{"match", "unjudged", "approximate", "sensitive", "wrong"};
}

/// The whole model beside the original, both on the CPU, with one set of input shapes.
struct ShapeComparison {
  std::string shapes;
  Agreement agreement = Agreement::Unjudged;
  /// The rest is of the output that agrees least.
  std::string output;
  /// The norm of the difference over the norm of the original's output. Nothing if their shapes differ.
  std::optional<double> relative_error;
  std::optional<double> cosine;
  /// The same for the original with rounding errors put in, if that was measured.
  std::optional<double> rounding_error;
};

/// What inexact rewrites would do, where they are not allowed.
struct InexactOffer {
  uint64_t cpu_nodes = 0;
  uint64_t copies = 0;
  uint64_t nodes = 0;
  Strings changes;
};

struct FixedModel {
  /// Its name in a folder of models.
  std::string name;
  std::string original;
  /// Where the result is. Empty if there is none, and `obstacle` then says why.
  std::string path;
  std::string obstacle;
  /// Its checks, one for each runtime: indices into the sessions, and into those from before.
  std::vector<size_t> sessions;
  int64_t opset_before = 0;
  int64_t opset_after = 0;
  /// With its external data.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  std::vector<ShapeComparison> comparisons;
  /// Only on real hardware.
  std::optional<SideBySide> speed;
  std::optional<InexactOffer> inexact;
};

struct Fix {
  std::string out;
  bool is_written = false;
  std::vector<FixedModel> models;
  std::vector<NodeRewrite> rewrites;
  std::vector<LeftNode> left;
};

}  // namespace whereran::inline evidence
