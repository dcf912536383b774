#include "worker/outputs/quantizer_cuts.hpp"

#include "model/edit/node_editing.hpp"
#include "model/onnx/fields.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran {
namespace {

constexpr size_t kMostCutBytes = 500'000'000;
constexpr const char* kGiven = "whereran/given/";

/// Null unless the node quantizes what another node has computed.
const Value* quantized_input(const Graph& graph, const Node& node) {
  const bool quantizes = node.op == "QuantizeLinear" || node.op.starts_with("DynamicQuantize");
  const Value* input = quantizes && node.subgraph.empty() ? graph.input_of(node, 0) : nullptr;
  return input != nullptr && input->producer != kOmitted ? input : nullptr;
}

TestedModel cut(const TestedModel& whole, const Tensors& values) {
  const Graph& graph = whole.graph();
  Inputs inputs = whole.inputs();
  const auto edit = [&](const Node& node, std::string_view proto, wire::Writer& out) {
    const Value* input = quantized_input(graph, node);
    const Tensor* given = input != nullptr ? find_tensor(values, input->name) : nullptr;
    if (given == nullptr) return void(out.bytes(onnx::graph::kNode, proto));
    const std::string name = kGiven + given->name;
    out.bytes(onnx::graph::kNode, with_first_name(proto, onnx::node::kInput, name));
    if (find_tensor(inputs.tensors, name) != nullptr) return;
    add_input(out, name, given->type);
    inputs.tensors.emplace_back(*given).name = name;
  };
  const TestedModel changed = whole.with_graph(Graph::parse(edit_nodes(graph, edit)));
  return changed.with_inputs(std::move(inputs));
}

}  // namespace

std::optional<CutModels> cut_at_quantizers(const TestedModel& tested, const TestedModel& reference) {
  Strings names;
  for (const Node& node : tested.graph().nodes) {
    const Value* input = quantized_input(tested.graph(), node);
    if (input != nullptr && reference.graph().find_value(input->name) != nullptr) add_unique(names, input->name);
  }
  if (names.empty() || tested.has_source()) return std::nullopt;
  const auto values = read_out(reference, Side::Cpu, reference.inputs().tensors, names, Step::RunningReference);
  size_t bytes = 0;
  for (const Tensor& tensor : values ? std::span(*values) : std::span<const Tensor>()) bytes += tensor.bytes.size();
  if (!values || bytes > kMostCutBytes) return std::nullopt;
  return CutModels{cut(tested, *values), cut(reference, *values), names};
}

}  // namespace whereran
