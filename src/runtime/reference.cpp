#include "runtime/reference.hpp"

#include "catalog/messages.hpp"
#include "catalog/operators.hpp"
#include "host/machine.hpp"
#include "measure/outputs.hpp"
#include "measure/statistics.hpp"
#include "runtime/channel.hpp"
#include "runtime/timed_runs.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

/// The second run also shows whether the model is random by design.
constexpr RunBudget kReferenceRuns{.least = 1, .most = 5, .milliseconds = 200};
/// Finding the first wrong node holds every intermediate tensor, twice.
constexpr double kMostIntermediateBytes = 1e9;

using ByName = std::unordered_map<std::string, Tensor>;

OrtResult<Session> open_on_cpu(Workshop& shop) {
  channel::send_step(Step::RunningReference);
  if (shop.cpu_session.valid()) return shop.cpu_session.get();
  return shop.create(Workshop::on_cpu(shop.own_file({}))).session;
}

bool all_match(const std::vector<Tensor>& a, const std::vector<Tensor>& b, const Tolerance& tolerance) {
  return std::ranges::equal(a, b, [&](const Tensor& x, const Tensor& y) {
    return !is_comparable(y) || compare_tensors(x, y, tolerance).matches();
  });
}

/// The main graph's nodes that the output depends on, in the model's order.
std::vector<size_t> ancestors_of(const Graph& graph, const Value& output) {
  std::vector<bool> needed(graph.nodes.size());
  for (std::vector<size_t> pending{output.producer}; !pending.empty();) {
    const size_t node = pending.back();
    pending.pop_back();
    if (node == kOmitted || needed[node]) continue;
    needed[node] = true;
    for (const size_t input : graph.nodes[node].inputs) {
      if (input != kOmitted) pending.push_back(graph.values[input].producer);
    }
  }
  std::vector<size_t> nodes;
  for (size_t node = 0; node < needed.size(); ++node) {
    if (needed[node]) nodes.push_back(node);
  }
  return nodes;
}

ByName run_once(Workshop& shop, const SessionPlan& plan) {
  channel::send_step(Step::LocatingMismatch);
  ByName tensors;
  const auto session = shop.create(plan).session;
  auto runs =
      session ? run_timed(*session, Feed(shop.ort, shop.inputs.tensors), {}, Step::LocatingMismatch) : TimedRuns{};
  for (Tensor& tensor : runs ? runs->outputs : runs.emplace().outputs) {
    if (is_comparable(tensor)) tensors[tensor.name] = std::move(tensor);
  }
  return tensors;
}

/// Read out as float16, an overflow shows on the CPU too. So an infinity is traced back on the provider's side alone.
const Value& source_of_non_finite(const Graph& graph, const Value& start, const ByName& actual) {
  const auto is_bad = [&](size_t index) {
    const auto found = index == kOmitted ? actual.end() : actual.find(graph.values[index].name);
    return found != actual.end() && has_non_finite(found->second);
  };
  const Value* value = &start;
  while (true) {
    const auto& inputs = graph.nodes[value->producer].inputs;
    const auto earlier = std::ranges::find_if(inputs, is_bad);
    if (earlier == inputs.end() || graph.values[*earlier].producer >= value->producer) return *value;
    value = &graph.values[*earlier];
  }
}

const Node* first_wrong_node(Workshop& shop, const OutputDifference& wrong, const Tolerance& tolerance) {
  const Graph& graph = shop.model.graph;
  const Value* output = graph.find_value(wrong.name);
  if (output == nullptr || output->producer == kOmitted) return nullptr;
  std::vector<const Value*> values;
  Strings exposed;
  for (const size_t node : ancestors_of(graph, *output)) {
    for (const size_t index : graph.nodes[node].outputs) {
      if (index == kOmitted) continue;
      const Value* value = values.emplace_back(&graph.values[index]);
      if (!value->is_model_output) exposed.push_back(value->name);
    }
  }
  const std::string model = with_outputs(*graph.bytes, exposed);
  const ByName actual = run_once(shop, shop.skeleton(shop.accelerators(), model));
  const ByName expected = run_once(shop, Workshop::on_cpu(shop.skeleton({}, model)));

  const auto differs = std::ranges::find_if(values, [&](const Value* value) {
    return actual.contains(value->name) && expected.contains(value->name) &&
           !compare_tensors(actual.at(value->name), expected.at(value->name), tolerance).matches();
  });
  const Value* first = differs != values.end() ? *differs : output;
  const bool is_non_finite =
      wrong.not_finite > 0 && actual.contains(first->name) && has_non_finite(actual.at(first->name));
  if (is_non_finite) first = &source_of_non_finite(graph, *first, actual);
  return is_non_finite || differs != values.end() ? &graph.nodes[first->producer] : nullptr;
}

double intermediate_bytes(const Graph& graph) {
  double bytes = 0;
  for (const Value& value : graph.values) {
    if (value.source != Source::Node || !value.dims) continue;
    bytes += static_cast<double>(byte_count(value.type, element_count(*value.dims).value_or(0)));
  }
  return bytes;
}

void locate_mismatch(Workshop& shop, Comparison& comparison, const Tolerance& tolerance, const Graph* final_graph) {
  const auto wrong = std::ranges::find_if_not(comparison.outputs, &OutputDifference::matches);
  if (wrong == comparison.outputs.end() || shop.format != ModelFormat::Onnx || final_graph == nullptr) return;
  if (intermediate_bytes(*final_graph) > kMostIntermediateBytes) {
    return shop.gap("the first wrong node was not looked for, because the model's intermediate tensors exceed 1 GB");
  }
  if (const Node* node = first_wrong_node(shop, *wrong, tolerance)) {
    const auto& originals = shop.model.skeleton.original_names;
    comparison.first_wrong_node = originals.contains(node->name) ? originals.at(node->name) : node->name;
    comparison.first_wrong_op = node->op;
  }
}

/// Leaves no session behind, so that locating a mismatch has the memory.
OrtResult<void> run_reference(Workshop& shop, const std::vector<Tensor>& outputs, const Tolerance& tolerance,
                              Comparison& comparison) {
  const auto session = open_on_cpu(shop);
  if (!session) return std::unexpected(session.error());
  const Feed feed(shop.ort, shop.inputs.tensors);
  const auto first = run_timed(*session, feed, {}, Step::RunningReference);
  const auto warm = first ? run_timed(*session, feed, kReferenceRuns, Step::RunningReference) : first;
  if (!warm) return std::unexpected(warm.error());
  shop.seen.timing.cpu_p50_ms = percentile(warm->milliseconds, 50);
  if (!all_match(first->outputs, warm->outputs, tolerance)) {
    comparison.reference = Reference::Random;
    return {};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_comparable(first->outputs[i])) {
      comparison.outputs.push_back(compare_tensors(outputs[i], first->outputs[i], tolerance));
    } else {
      comparison.skipped.push_back(outputs[i].name);
    }
  }
  return {};
}

}  // namespace

void prepare_reference(Workshop& shop) {
  constexpr uint64_t kLargestModel = 500'000'000;
  uint64_t size = file_size(shop.request.model);
  for (const auto& [file, bytes] : shop.model.skeleton.external_files)
    size += file_size(parent_folder(shop.request.model) + "/" + file);
  // Custom-op libraries are not all written to be registered from two threads.
  if (size > kLargestModel || !shop.request.custom_op_libraries.empty()) return;
  shop.cpu_session = std::async(std::launch::async, [&shop, plan = Workshop::on_cpu(shop.own_file({}))] {
    return Session::create(shop.ort, shop.appender, plan);
  });
}

void compare_with_cpu(Workshop& shop, const std::vector<Tensor>& outputs, const Graph* final_graph) {
  const Graph& graph = shop.format == ModelFormat::Ort && final_graph != nullptr ? *final_graph : shop.model.graph;
  Tolerance tolerance = choose_tolerance(graph, shop.accelerators(), relevant_variables(own_environment()));
  if (final_graph != nullptr) {
    // Only the final graph has a type for every tensor.
    const Tolerance other = choose_tolerance(*final_graph, shop.accelerators(), relevant_variables(own_environment()));
    if (other.relative >= tolerance.relative) tolerance = other;
  }
  Comparison comparison{.tolerance = tolerance.relative, .precision = tolerance.precision};
  const auto jumpy = std::ranges::find_if(graph.nodes, op::is_discontinuous, &Node::op);
  if (jumpy != graph.nodes.end()) comparison.discontinuous_op = jumpy->op;

  if (const auto ran = run_reference(shop, outputs, tolerance, comparison); !ran) {
    // GPU kernels do not check their indices.
    if (classify_message(ran.error().message) == Fault::IndexOutOfRange) {
      shop.seen.run_failure = shop.describe_failure(ran.error());
      shop.seen.run_failure->fails_on_cpu = true;
      return channel::send(shop.seen);
    }
    comparison.reference = Reference::NoReference;
    comparison.no_reference_message = plain_message(ran.error().message);
  }
  Comparison& recorded = shop.seen.comparison.emplace(std::move(comparison));
  channel::send(shop.seen);
  locate_mismatch(shop, recorded, tolerance, final_graph);
  channel::send(shop.seen);
}

std::optional<bool> fails_on_cpu(Workshop& shop) {
  const auto session = open_on_cpu(shop);
  if (!session) return std::nullopt;
  return !session->run(Feed(shop.ort, shop.inputs.tensors)).has_value();
}

}  // namespace whereran
