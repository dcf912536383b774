#include "worker/outputs/quantizer_cuts.hpp"

#include "model/edit/node_editing.hpp"
#include "model/onnx/fields.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr size_t kMostCutBytes = 500'000'000;
constexpr const char* kGiven = "whereran/given/";

/// Null unless the node quantizes what another node has computed.
const model::Value* quantized_input(const model::Graph& graph, const model::Node& node) {
  const bool quantizes = node.op == "QuantizeLinear" || node.op.starts_with("DynamicQuantize");
  const model::Value* input = quantizes && node.subgraph.empty() ? graph.input_of(node, 0) : nullptr;
  return input != nullptr && input->producer != model::kOmitted ? input : nullptr;
}

TestedModel cut(const TestedModel& whole, const Tensors& values) {
  const model::Graph& graph = whole.graph();
  model::Inputs inputs = whole.inputs();
  const auto edit = [&](const model::Node& node, std::string_view proto, model::wire::Writer& out) {
    const model::Value* input = quantized_input(graph, node);
    const model::Tensor* given = input != nullptr ? find_tensor(values, input->name) : nullptr;
    if (given == nullptr) return void(out.bytes(model::onnx::graph::kNode, proto));
    const std::string name = kGiven + given->name;
    out.bytes(model::onnx::graph::kNode, model::with_first_name(proto, model::onnx::node::kInput, name));
    if (find_tensor(inputs.tensors, name) != nullptr) return;
    model::add_input(out, name, given->type);
    inputs.tensors.emplace_back(*given).name = name;
  };
  const TestedModel changed = whole.with_graph(model::Graph::parse(model::edit_nodes(graph, edit)));
  return changed.with_inputs(std::move(inputs));
}

}  // namespace

std::optional<CutModels> cut_at_quantizers(const TestedModel& tested, const TestedModel& reference) {
  Strings names;
  for (const model::Node& node : tested.graph().nodes) {
    const model::Value* input = quantized_input(tested.graph(), node);
    if (input != nullptr && reference.graph().find_value(input->name) != nullptr) add_unique(names, input->name);
  }
  if (names.empty() || tested.has_source()) return std::nullopt;
  const auto values = read_out(reference, Side::Cpu, reference.inputs().tensors, names, Step::RunningReference);
  size_t bytes = 0;
  for (const model::Tensor& tensor : values ? std::span(*values) : std::span<const model::Tensor>())
    bytes += tensor.bytes.size();
  if (!values || bytes > kMostCutBytes) return std::nullopt;
  return CutModels{cut(tested, *values), cut(reference, *values), names};
}

}  // namespace whereran::worker::inline outputs
