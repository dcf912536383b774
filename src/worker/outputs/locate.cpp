#include "worker/outputs/locate.hpp"

#include <cmath>

#include "measure/outputs/divergence.hpp"
#include "measure/outputs/outputs.hpp"
#include "protocol/channel.hpp"
#include "worker/outputs/bodies.hpp"

namespace whereran::worker::inline outputs {
namespace {

/// ORT holds this much, and each side's copy as much again.
constexpr double kBudgetBytes = 128e6;

using ByName = std::unordered_map<std::string, model::Tensor>;

/// Of the tensors that are wanted, those that this side has.
std::optional<ByName> read_by_name(const TestedModel& tested, const Strings& wanted, Side side) {
  auto outputs = read_out(tested, side, tested.inputs().tensors, wanted, Step::LocatingMismatch);
  if (!outputs) return std::nullopt;
  ByName tensors;
  for (model::Tensor& tensor : *outputs) {
    if (measure::is_comparable(tensor)) tensors[tensor.name] = std::move(tensor);
  }
  return tensors;
}

measure::Look look_at(model::Tensor actual, model::Tensor expected, measure::Criterion criterion) {
  measure::Look look{.is_not_finite = measure::has_non_finite(actual)};
  const size_t size = look.is_not_finite ? actual.size() : 0;
  for (size_t i = 0; i < size && !look.has_overflowed; ++i) look.has_overflowed = !(actual.get(i) < INFINITY);
  measure::widen_to_one_type(actual, expected);
  // Two models may use one name for a tensor and for its quantized form.
  look.is_compared = actual.type == expected.type;
  criterion.least_size = std::max(criterion.least_size, kLeastInnerSize);
  look.differs = look.is_compared && measure::compare_tensors(actual, expected, criterion).differs();
  return look;
}

/// A tensor that fusion removed has no shape in the profile, and is taken to be as large as the largest next to it.
std::vector<double> sizes_of(const model::Graph& graph, const model::Graph* final_graph) {
  std::vector<double> bytes(graph.values.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const model::Value* ran = final_graph != nullptr ? final_graph->find_value(graph.values[i].name) : nullptr;
    const model::Value& value = ran != nullptr && ran->dims ? *ran : graph.values[i];
    if (value.dims && value.source != Source::Constant)
      bytes[i] = static_cast<double>(byte_count(Element::Float32, element_count(*value.dims).value_or(0)));
  }
  for (const model::Node& node : graph.nodes) {
    double largest = 0;
    for (const size_t input : node.inputs) largest = std::max(largest, input == model::kOmitted ? 0 : bytes[input]);
    for (const size_t output : node.outputs) {
      if (output != model::kOmitted && bytes[output] == 0) bytes[output] = largest;
    }
  }
  return bytes;
}

}  // namespace

std::optional<WrongNode> locate_divergence(const TestedModel& tested, const TestedModel& reference,
                                           const OutputDifference& wrong, const std::string& reference_name,
                                           const std::function<measure::Criterion(const model::Tensor&)>& criterion_of,
                                           const model::Graph* final_graph) {
  const model::Graph& graph = tested.graph();
  if (tested.format() != model::ModelFormat::Onnx || reference.format() != model::ModelFormat::Onnx ||
      !graph.value_by_name.contains(wrong.name))
    return std::nullopt;
  measure::DivergenceSearch search{graph, graph.value_by_name.at(wrong.name), wrong.not_finite > 0,
                                   sizes_of(graph, final_graph)};
  search.budget_bytes = kBudgetBytes;
  for (const model::Value& value : graph.values) {
    const model::Value* other = reference.graph().find_value(value.name);
    search.is_shared.push_back(other != nullptr && other->producer != model::kOmitted &&
                               reference.graph().nodes[other->producer].subgraph.empty());
    search.survives.push_back(final_graph == nullptr || final_graph->find_value(value.name) != nullptr);
  }
  const auto criterion_for = [&](const model::Tensor& tensor) {
    measure::Criterion criterion = criterion_of(tensor);
    if (wrong.is_widened) criterion.tolerance = std::max(criterion.tolerance, wrong.tolerance);
    return criterion;
  };
  int round = 0;
  search.expose = [&](const std::vector<size_t>& values) -> std::optional<std::vector<measure::Look>> {
    protocol::channel::send_step(Step::LocatingMismatch);
    protocol::channel::send_progress(fmt("round {}", ++round));
    Strings names;
    for (const size_t value : values) names.push_back(graph.values[value].name);
    auto actual = read_by_name(tested, names, Side::Providers);
    auto expected = actual ? read_by_name(reference, names, Side::Cpu) : std::nullopt;
    if (!expected) return std::nullopt;
    if (auto renamed = expected->extract(reference_name)) (*expected)[wrong.name] = std::move(renamed.mapped());
    std::vector<measure::Look> looks;
    for (const auto& name : names) {
      measure::Look& look = looks.emplace_back();
      if (!actual->contains(name) || !expected->contains(name)) continue;
      const measure::Criterion criterion = criterion_for(actual->at(name));
      look = look_at(std::move(actual->at(name)), std::move(expected->at(name)), criterion);
    }
    return looks;
  };
  const measure::Divergence found = measure::find_divergence(search);
  if (!found.node) return WrongNode{};
  const model::Node& node = graph.nodes[*found.node];
  const auto compare = [&](model::Tensor actual, model::Tensor expected) {
    measure::Criterion criterion = criterion_for(actual);
    criterion.least_size = std::max(criterion.least_size, kLeastInnerSize);
    measure::widen_to_one_type(actual, expected);
    OutputDifference difference =
        measure::is_comparable(expected) ? measure::compare_tensors(actual, expected, criterion) : OutputDifference{};
    std::tie(difference.name, difference.is_widened, difference.tolerance) =
        std::tie(actual.name, wrong.is_widened, wrong.tolerance);
    return difference;
  };
  if (const auto body = found.hid_fault ? std::nullopt : find_wrong_body(tested, reference, node, compare)) {
    auto inner =
        locate_divergence(body->tested, body->reference, body->wrong, body->reference_name, criterion_of, nullptr);
    if (inner && !inner->op.empty()) {
      inner->place += (inner->place.empty() ? "" : ", in ") + body->place;
      return inner;
    }
  }
  return WrongNode{tested.names().original_name(node.name), node.op,
                   found.changed_fusion || std::ranges::any_of(tested.accelerators(), compiles, &ProviderChoice::id),
                   found.hid_fault};
}

}  // namespace whereran::worker::inline outputs
