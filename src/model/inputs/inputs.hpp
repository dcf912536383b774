#pragma once

#include <string>
#include <vector>

#include "catalog/ort_messages.hpp"
#include "evidence/evidence.hpp"
#include "model/graph.hpp"
#include "model/tensor.hpp"

namespace whereran::model::inline inputs {

struct Inputs {
  std::vector<Tensor> tensors;
  /// One for each tensor.
  std::vector<InputUsed> used;
  /// Those of a type that cannot be made, such as a sparse tensor. The model cannot run without them.
  Strings impossible;
  /// By name: the user's tensors that were converted, as they were before.
  std::map<std::string, Tensor> as_given;
};

/// The user's inputs, and seeded ones that suit the name, type and use of the rest. Throws InputError.
Inputs make_inputs(const Graph& graph, const InputRequest& request);

/// The same with a Piper voice's given noise switched off, so that its outputs can be compared. `change` gets that in
/// words. Nothing for other inputs.
std::optional<Inputs> without_noise(Inputs inputs, std::string& change);

/// The size that these inputs give each named dimension.
std::map<std::string, int64_t> named_sizes(const Graph& graph, const std::vector<InputUsed>& used);

/// The generated inputs that feed the node, nearest first; all of them if the node is not in the graph.
Strings generated_inputs_behind(const Graph& graph, const FailingNode& node, const std::vector<InputUsed>& used);

}  // namespace whereran::model::inline inputs
