#pragma once

#include "evidence/fix.hpp"
#include "worker/outputs/pairs.hpp"

namespace whereran::worker::inline questions {

/// One output at one set of inputs.
struct ComparedOutput {
  OutputPair pair;
  ShapeComparison result;
  /// Whether only rounding errors could still explain its difference.
  bool is_open = false;
};

struct ComparedRun {
  Tensors inputs;
  std::vector<ComparedOutput> outputs;
};

/// A model's outputs on the CPU: for the inputs of the check, and for other sizes in the dynamic dimensions if it takes
/// any. It has no runs if the model does not run.
struct WholeReference {
  TestedModel original;
  std::vector<ComparedRun> runs;
};

WholeReference run_reference(const TestedModel& original);

/// One comparison for each of the reference's runs.
std::vector<ShapeComparison> compare_whole(const TestedModel& fixed, const WholeReference& reference, bool is_exact);

}  // namespace whereran::worker::inline questions
