#pragma once

#include <functional>
#include <future>

#include "worker/tested_model.hpp"

namespace whereran::worker::inline outputs {

/// The model on the CPU, as it is being loaded on another thread. It may be empty.
using EarlyReference = std::future<OrtResult<Session>>;

/// So that this loading overlaps that for the placement. It starts none for a large model, for which two sessions at
/// once might not fit.
EarlyReference prepare_reference(const TestedModel& tested);

struct Compared {
  std::optional<Comparison> comparison;
  /// In its place, if the CPU shows that the inputs are at fault.
  std::optional<RunFailure> run_failure;
  std::optional<double> cpu_p50_ms;
  Strings gaps;
};

struct ComparePlan {
  /// Without it, the reference is the model on the CPU, and no metrics are taken.
  std::optional<CompareRequest> request;
  const model::Graph* final_graph = nullptr;
  EarlyReference early;
  /// Gets the result before the first wrong node is looked for, which may crash.
  std::function<void(const Compared&)> on_judged;
  /// See Comparison.
  std::string steadied_by;
};

Compared compare_with_reference(const TestedModel& tested, const std::vector<model::Tensor>& outputs, ComparePlan plan);

struct CpuTrial {
  /// Nothing if the CPU cannot load the model.
  std::optional<bool> fails;
  /// The model with generated inputs of other sizes, on which the CPU does not fail.
  std::optional<TestedModel> resized;
};

/// For a model whose run has failed: whether the CPU alone fails too.
CpuTrial try_on_cpu(const TestedModel& tested);

}  // namespace whereran::worker::inline outputs
