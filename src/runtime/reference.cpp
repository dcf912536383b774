#include "runtime/reference.hpp"

#include "catalog/messages.hpp"
#include "catalog/operators.hpp"
#include "measure/media.hpp"
#include "measure/metrics.hpp"
#include "measure/statistics.hpp"
#include "model/data_set.hpp"
#include "model/input_files.hpp"
#include "runtime/channel.hpp"
#include "runtime/locate.hpp"
#include "runtime/output_pairs.hpp"
#include "runtime/timed_runs.hpp"
#include "util/file.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

/// The second run also shows whether the model is random by design.
constexpr RunBudget kReferenceRuns{.least = 1, .most = 5, .milliseconds = 200};

OrtResult<Session> open_on_cpu(Workshop& shop) {
  channel::send_step(Step::RunningReference);
  SessionPlan plan = shop.as_reference();
  auto session = shop.cpu_session.valid() ? shop.cpu_session.get() : shop.create(plan).session;
  if (session) return session;
  // Some releases' fusions for the CPU fail on float16 models that a GPU loads.
  plan.optimisation = ORT_DISABLE_ALL;
  return shop.create(plan).session;
}

/// For each of `wanted`, its place in `offered`: by name if they share one, or else by position.
std::vector<std::optional<size_t>> pair_up(const Strings& wanted, const Strings& offered) {
  const bool by_name = wanted.size() != offered.size() ||
                       std::ranges::any_of(wanted, [&](const auto& name) { return has(offered, name); });
  std::vector<std::optional<size_t>> places;
  for (const auto& name : wanted) {
    const size_t place =
        by_name ? static_cast<size_t>(std::ranges::find(offered, name) - offered.begin()) : places.size();
    places.push_back(place < offered.size() ? std::optional(place) : std::nullopt);
  }
  return places;
}

Strings names_in(const Tensors& tensors) {
  Strings names;
  for (const Tensor& tensor : tensors) names.push_back(tensor.name);
  return names;
}

class Comparer {
 public:
  Comparer(Workshop& shop, const Tensors& outputs, const Graph* final_graph)
      : shop_(shop),
        outputs_(outputs),
        final_graph_(final_graph),
        request_(shop.request.compare.value_or(CompareRequest{})),
        criteria_(criteria_for(shop, final_graph)),
        is_another_export_(!request_.other.empty()) {
    const auto& nodes = shop.source_graph().nodes;
    const auto jump = std::ranges::find_if(nodes, op::is_discontinuous, &Node::op);
    if (jump != nodes.end()) comparison_.discontinuous_op = jump->op;
  }

  void run() {
    if (!(request_.golden.empty() ? against_cpu() : against_golden())) return channel::send(shop_.seen);
    settle_blank_outputs();
    for (const OutputDifference& output : comparison_.outputs) {
      if (output.tolerance >= comparison_.tolerance)
        std::tie(comparison_.tolerance, comparison_.precision) = std::tie(output.tolerance, output.precision);
    }
    if (shop_.request.compare) add_metrics();
    if (!request_.save_folder.empty() && !expected_.empty()) {
      write_data_set(request_.save_folder, inputs_to_save(), expected_);
      comparison_.saved_to = request_.save_folder;
    }
    shop_.seen.comparison = comparison_;
    channel::send(shop_.seen);
    locate();
  }

 private:
  struct CpuRuns {
    Tensors first;
    Tensors last;
  };

  Workshop& reference() { return other_ ? *other_ : shop_; }

  [[nodiscard]] Criterion criterion_of(const Tensor& tensor, const std::string& reference_name) const {
    if (!is_another_export_) return criteria_.of(tensor);
    const Value* value = other_ ? other_->model.graph.find_value(reference_name) : nullptr;
    return criteria_.of(
        tensor, value != nullptr ? other_lineage_.at(other_->model.graph.value_by_name.at(reference_name)) : Lineage{});
  }

  /// The same values, under the other model's names and in its types.
  void feed_other(const Graph& signature) {
    Strings names;
    for (const size_t index : signature.inputs) names.push_back(signature.values[index].name);
    const auto places = pair_up(names, names_in(shop_.inputs.tensors));
    other_->inputs = {};
    for (size_t i = 0; i < names.size(); ++i) {
      const Value& input = signature.values[signature.inputs[i]];
      if (!places[i]) {
        throw InputError(fmt("{} has the input {}, and {} does not", request_.other, input.name, shop_.request.model),
                         "compare two exports of one model");
      }
      // The model under test may have been given them rounded to its own type, and that loss is part of its error.
      const Tensor& own = shop_.inputs.tensors[*places[i]];
      Tensor tensor = shop_.inputs.as_given.contains(own.name) ? shop_.inputs.as_given.at(own.name) : own;
      if (is_numeric(tensor.type) && is_numeric(input.type)) tensor = converted(tensor, input.type);
      tensor.name = input.name;
      // ORT shows an input of unknown rank as one with no dimensions.
      if (input.dims && !input.dims->empty()) require_fitting_shape(input, tensor.dims, shop_.request.model);
      other_->inputs.tensors.push_back(std::move(tensor));
    }
  }

  /// Leaves no session behind, so that locating a mismatch has the memory.
  OrtResult<CpuRuns> run_on_cpu() {
    if (!request_.other.empty()) {
      CheckRequest request = shop_.request;
      request.model = request_.other;
      request.inputs = {};
      other_.emplace(std::move(request), shop_.scratch);
      other_lineage_ = trace_lineage(other_->model.graph);
      channel::send(shop_.seen);
    }
    const auto session = open_on_cpu(reference());
    if (!session) return std::unexpected(session.error());
    if (other_) feed_other(session->signature());
    const Feed feed(shop_.ort, reference().inputs.tensors);
    auto first = run_timed(*session, feed, {}, Step::RunningReference);
    if (!first) return std::unexpected(first.error());
    auto warm = run_timed(*session, feed, kReferenceRuns, Step::RunningReference);
    if (!warm) return std::unexpected(warm.error());
    if (!other_) shop_.seen.timing.cpu_p50_ms = percentile(warm->milliseconds, 50);
    return CpuRuns{std::move(first->outputs), std::move(warm->outputs)};
  }

  /// Nothing if they came from that very folder, where they stay as they are.
  const Tensors* inputs_to_save() {
    const auto is_there = [&](const InputUsed& input) {
      return !input.file.empty() && real_path(parent_folder(input.file)) == real_path(request_.save_folder) &&
             base_name(input.file).starts_with("input_") && input.file.ends_with(".pb");
    };
    return std::ranges::any_of(shop_.inputs.used, is_there) ? nullptr : &reference().inputs.tensors;
  }

  /// Pairs each output with its counterpart in `expected_`, if it has one that can be compared.
  void pair_outputs(const CpuRuns* runs) {
    const auto places = pair_up(names_in(outputs_), names_in(expected_));
    const auto cpu_places = pair_up(names_in(outputs_), runs != nullptr ? names_in(runs->first) : Strings{});
    pairs_.clear();
    comparison_.skipped.clear();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!places[i] || !is_comparable(expected_[*places[i]])) {
        comparison_.skipped.push_back(outputs_[i].name);
        continue;
      }
      const Tensor& expected = expected_[*places[i]];
      OutputPair& pair = pairs_.emplace_back(outputs_[i], expected, criterion_of(outputs_[i], expected.name));
      widen_to_one_type(pair.actual, pair.expected);
      if (!cpu_places[i] || !is_comparable(runs->first[*cpu_places[i]])) continue;
      const Tensor& first = runs->first[*cpu_places[i]];
      const Tensor& last = runs->last[*cpu_places[i]];
      if (!request_.golden.empty()) pair.on_cpu = is_numeric(first.type) ? converted(first, pair.actual.type) : first;
      pair.is_random = compare_tensors(last, first, pair.criterion).differs();
      if (pair.is_random) own_cosines_[pair.actual.name] = measure_output(last, first, pair.criterion, 1).cosine;
    }
  }

  /// As the caches that a merged decoder's other branch would have filled.
  [[nodiscard]] bool is_left_empty_by_a_branch(const OutputDifference& output) const {
    const Graph& graph = shop_.source_graph();
    const Value* value = graph.find_value(output.name);
    const Node* last = value != nullptr ? last_computation(graph, *value) : nullptr;
    return output.elements == 0 && last != nullptr && last->op == "If";
  }

  /// Agreement on a blank output proves nothing, unless the tensors that feed it agree. Where those cannot be read,
  /// another output may vouch for a provider, but not for another export, whose fault may lie in this output alone.
  void settle_blank_outputs() {
    auto& outputs = comparison_.outputs;
    if (!std::ranges::contains(outputs, Doubt::Blank, &OutputDifference::doubt)) return;
    const bool is_same_model = !other_ && request_.golden.empty();
    if (is_same_model) judge_blank_by_feeders(shop_, criteria_, outputs);
    const auto is_proof = [&](const OutputDifference& output) {
      const auto pair = std::ranges::find(pairs_, output.name, [](const OutputPair& own) { return own.actual.name; });
      return output.matches() && output.elements > 0 && pair->criterion.lineage.follows_real;
    };
    if (std::ranges::none_of(outputs, is_proof)) return;
    for (OutputDifference& output : outputs) {
      if (output.doubt == Doubt::Blank && (is_same_model || is_left_empty_by_a_branch(output)))
        output.doubt = Doubt::None;
    }
  }

  void locate() {
    const auto found = std::ranges::find_if(comparison_.outputs, &OutputDifference::differs);
    if (found == comparison_.outputs.end() || found->is_missing || !can_locate_ || shop_.source) return;
    const auto pair = std::ranges::find(pairs_, found->name, [](const OutputPair& own) { return own.actual.name; });
    if (pair->is_random) return;
    OutputDifference wrong = *found;
    if (!wrong.judged_by.empty()) wrong.name = wrong.judged_by;
    const std::string reference_name = other_ ? pair->expected.name : wrong.name;
    locate_divergence(
        shop_, reference(), wrong, reference_name,
        [&](const Tensor& tensor) { return criterion_of(tensor, tensor.name); }, final_graph_);
  }

  /// False if the inputs are at fault.
  bool against_cpu() {
    auto runs = run_on_cpu();
    if (!runs) {
      // GPU kernels do not check their indices.
      if (classify_message(runs.error().message) == Fault::IndexOutOfRange) {
        shop_.seen.run_failure = shop_.describe_failure(runs.error());
        shop_.seen.run_failure->fails_on_cpu = true;
        return false;
      }
      comparison_.reference = Reference::NoReference;
      comparison_.no_reference_message = plain_message(runs.error().message);
      return true;
    }
    expected_ = runs->first;
    pair_outputs(&*runs);
    comparison_.outputs = judge_pairs(reference(), reference().inputs.tensors, pairs_);
    const auto places = pair_up(names_in(expected_), names_in(outputs_));
    for (size_t i = 0; i < places.size(); ++i) {
      if (!places[i]) comparison_.outputs.push_back({.name = expected_[i].name, .is_missing = true});
    }
    return true;
  }

  /// Golden outputs have no inner tensors, so a divergence is looked for against the CPU, if that agrees with them.
  bool against_golden() {
    channel::send_step(Step::RunningReference);
    expected_ = read_golden(request_.golden);
    const auto places = pair_up(names_in(expected_), names_in(outputs_));
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i]) continue;
      throw InputError(fmt("{} has the output \"{}\", and the model does not", request_.golden, expected_[i].name),
                       "the model's outputs are " + join_some(names_in(outputs_), 12));
    }
    pair_outputs(nullptr);
    for (const OutputPair& pair : pairs_)
      comparison_.outputs.push_back(compare_tensors(pair.actual, pair.expected, pair.criterion));
    if (std::ranges::none_of(comparison_.outputs, &OutputDifference::differs)) return true;
    const auto runs = run_on_cpu();
    pair_outputs(runs ? &*runs : nullptr);
    const auto differs_on_cpu = [](const OutputPair& pair) {
      return pair.on_cpu && !pair.is_random && compare_tensors(*pair.on_cpu, pair.expected, pair.criterion).differs();
    };
    comparison_.cpu_differs_too = std::ranges::any_of(pairs_, differs_on_cpu);
    can_locate_ = runs && !comparison_.cpu_differs_too;
    if (!can_locate_) {
      // They may come from a finer export.
      is_another_export_ = true;
      pair_outputs(runs ? &*runs : nullptr);
    }
    comparison_.outputs = judge_pairs(shop_, shop_.inputs.tensors, pairs_);
    return true;
  }

  void add_metrics() {
    bool has_media = request_.media == Media::None || request_.media_is_optional || expected_.empty();
    Strings shapes;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      channel::send_step(Step::RunningReference);
      const auto& [got, wanted, criterion, on_cpu, is_random] = pairs_[i];
      const OutputDifference& difference = comparison_.outputs[i];
      OutputMetrics& metrics = comparison_.metrics.emplace_back(measure_output(got, wanted, criterion, request_.top_k));
      metrics.name = got.name;
      if (difference.doubt == Doubt::None) metrics.matches = difference.matches();
      if (difference.doubt != Doubt::None) metrics.unjudged = difference.doubt;
      if (!difference.are_labels) metrics.tolerance = difference.tolerance;
      if (is_random) metrics.reference_cosine = own_cosines_.at(got.name);
      has_media |= is_media(wanted, request_);
      shapes.push_back(fmt("{} ({})", got.name, shape_text(wanted.dims)));
      add_media(got, wanted, request_, static_cast<size_t>(find_tensor(outputs_, got.name) - outputs_.data()), metrics);
    }
    if (!has_media) {
      throw InputError(fmt("--as {0}: no output has the shape of {1}: they are {2}", name_of(request_.media),
                           request_.media == Media::Image ? "an image" : "audio", join_some(shapes, 4)),
                       "leave out --as, or give larger inputs with --shape or --dim");
    }
  }

  Workshop& shop_;
  const Tensors& outputs_;
  const Graph* final_graph_;
  CompareRequest request_;
  Criteria criteria_;
  bool is_another_export_;
  Comparison comparison_;
  std::optional<Workshop> other_;
  std::vector<Lineage> other_lineage_;
  Tensors expected_;
  /// The first of Comparison::outputs are those of these, in this order.
  std::vector<OutputPair> pairs_;
  /// Between two runs on the CPU, for each output that is random.
  std::map<std::string, std::optional<double>> own_cosines_;
  bool can_locate_ = true;
};

}  // namespace

void prepare_reference(Workshop& shop) {
  constexpr uint64_t kLargestModel = 500'000'000;
  uint64_t size = file_size(shop.request.model);
  for (const auto& [file, bytes] : shop.model.skeleton.external_files)
    size += file_size(parent_folder(shop.request.model) + "/" + file);
  const auto& compare = shop.request.compare;
  if (compare && (!compare->other.empty() || !compare->golden.empty())) return;
  // Custom-op libraries are not all written to be registered from two threads.
  if (size > kLargestModel || shop.source || !shop.request.custom_op_libraries.empty()) return;
  shop.cpu_session = std::async(std::launch::async, [&shop, plan = shop.as_reference()] {
    return Session::create(shop.ort, shop.appender, plan);
  });
}

void compare_with_reference(Workshop& shop, const std::vector<Tensor>& outputs, const Graph* final_graph) {
  Comparer(shop, outputs, final_graph).run();
}

std::optional<bool> fails_on_cpu(Workshop& shop) {
  const auto session = open_on_cpu(shop);
  if (!session) return std::nullopt;
  return !session->run(Feed(shop.ort, shop.inputs.tensors)).has_value();
}

}  // namespace whereran
