#include "worker/outputs/reference.hpp"

#include "measure/media/media.hpp"
#include "measure/media/pictures.hpp"
#include "measure/outputs/metrics.hpp"
#include "measure/outputs/outputs.hpp"
#include "measure/outputs/sensitivity.hpp"
#include "measure/statistics/statistics.hpp"
#include "model/inputs/files.hpp"
#include "model/tensors/data_set.hpp"
#include "os/file.hpp"
#include "protocol/channel.hpp"
#include "util/units.hpp"
#include "worker/outputs/branches.hpp"
#include "worker/outputs/locate.hpp"
#include "worker/outputs/pairs.hpp"
#include "worker/outputs/quantizer_cuts.hpp"
#include "worker/steps/other_sizes.hpp"
#include "worker/steps/timed_runs.hpp"

namespace whereran::worker::inline outputs {
namespace {

/// The second run also shows whether the model is random by design.
constexpr RunBudget kReferenceRuns{.least = 1, .most = 5, .milliseconds = 200};

OrtResult<Session> open_on_cpu(const TestedModel& tested, EarlyReference early = {}) {
  protocol::channel::send_step(Step::RunningReference);
  SessionPlan plan = tested.as_reference();
  auto session = early.valid() ? early.get() : tested.create(plan).session;
  if (session) return session;
  // Some releases' fusions for the CPU fail on float16 models that a GPU loads.
  plan.optimisation = ORT_DISABLE_ALL;
  return tested.create(plan).session;
}

class Comparer {
 public:
  Comparer(const TestedModel& tested, const Tensors& outputs, ComparePlan plan)
      : tested_(tested),
        outputs_(outputs),
        plan_(std::move(plan)),
        request_(plan_.request.value_or(CompareRequest{})),
        criteria_(criteria_for(tested, plan_.final_graph)),
        is_another_export_(!request_.other.empty()) {
    comparison_.steadied_by = plan_.steadied_by;
    const auto& nodes = tested.source_graph().nodes;
    const auto jump = std::ranges::find_if(nodes, op::is_discontinuous, &model::Node::op);
    if (jump != nodes.end()) comparison_.discontinuous_op = jump->op;
  }

  Compared run() {
    if (!(request_.golden.empty() ? against_cpu() : against_golden())) return result_;
    settle_blank_outputs();
    look_between_quantizers();
    if (auto wrong = looks_further_ ? look_at_other_branches() : std::nullopt) return std::move(*wrong);
    for (const OutputDifference& output : comparison_.outputs) {
      if (output.tolerance >= comparison_.tolerance)
        std::tie(comparison_.tolerance, comparison_.precision) = std::tie(output.tolerance, output.precision);
    }
    if (plan_.request) add_metrics();
    if (!request_.save_folder.empty() && !expected_.empty()) {
      model::write_data_set(request_.save_folder, inputs_to_save(), expected_);
      comparison_.saved_to = request_.save_folder;
    }
    result_.comparison = comparison_;
    plan_.on_judged(result_);
    locate();
    return result_;
  }

 private:
  struct CpuRuns {
    Tensors first;
    Tensors last;
  };

  [[nodiscard]] const TestedModel& reference() const { return exact_ ? *exact_ : other_ ? *other_ : tested_; }

  [[nodiscard]] measure::Criterion criterion_of(const model::Tensor& tensor, const std::string& reference_name) const {
    if (!is_another_export_) return criteria_.of(tensor);
    const model::Value* value = other_ ? other_->graph().find_value(reference_name) : nullptr;
    return criteria_.of(tensor, value != nullptr ? other_lineage_.at(other_->graph().value_by_name.at(reference_name))
                                                 : model::Lineage{});
  }

  /// The same values, under the other model's names and in its types.
  [[nodiscard]] model::Inputs inputs_for_other(const model::Graph& signature, const model::Inputs& given) const {
    Strings names;
    for (const size_t index : signature.inputs) names.push_back(signature.values[index].name);
    const auto places = pair_up(names, names_in(given.tensors));
    model::Inputs inputs;
    for (size_t i = 0; i < names.size(); ++i) {
      const model::Value& input = signature.values[signature.inputs[i]];
      if (!places[i]) {
        throw InputError(fmt("{} has the input {}, and {} does not", request_.other, input.name, tested_.spec().model),
                         "compare two exports of one model");
      }
      // The model under test may have been given them rounded to its own type, and that loss is part of its error.
      const model::Tensor& own = given.tensors[*places[i]];
      model::Tensor tensor = given.as_given.contains(own.name) ? given.as_given.at(own.name) : own;
      if (model::is_numeric(tensor.type) && model::is_numeric(input.type))
        tensor = model::converted(tensor, input.type);
      tensor.name = input.name;
      // ORT shows an input of unknown rank as one with no dimensions.
      if (input.dims && !input.dims->empty()) model::require_fitting_shape(input, tensor.dims, tested_.spec().model);
      inputs.tensors.push_back(std::move(tensor));
    }
    return inputs;
  }

  /// Leaves no session behind, so that locating a mismatch has the memory.
  OrtResult<CpuRuns> run_on_cpu() {
    return run_as_usual().transform(std::bind_front(&Comparer::choose_reference, this));
  }

  OrtResult<CpuRuns> run_as_usual() {
    if (!request_.other.empty()) {
      SessionSpec request = tested_.spec();
      request.model = request_.other;
      request.inputs = {};
      other_.emplace(std::move(request), tested_.scratch());
      other_lineage_ = model::trace_lineage(other_->graph());
    }
    const auto session = open_on_cpu(reference(), std::move(plan_.early));
    if (!session) return std::unexpected(session.error());
    if (other_) other_ = other_->with_inputs(inputs_for_other(session->signature(), tested_.inputs()));
    const Feed feed(tested_.ort(), reference().inputs().tensors);
    auto first = run_timed(*session, feed, {}, Step::RunningReference);
    if (!first) return std::unexpected(first.error());
    auto warm = run_timed(*session, feed, kReferenceRuns, Step::RunningReference);
    if (!warm) return std::unexpected(warm.error());
    if (!other_) result_.cpu_p50_ms = measure::percentile(warm->milliseconds, 50);
    return CpuRuns{std::move(first->outputs), std::move(warm->outputs)};
  }

  /// Nothing if they came from that very folder, where they stay as they are.
  const Tensors* inputs_to_save() {
    const auto is_there = [&](const InputUsed& input) {
      return !input.file.empty() &&
             os::real_path(os::parent_folder(input.file)) == os::real_path(request_.save_folder) &&
             os::base_name(input.file).starts_with("input_") && input.file.ends_with(".pb");
    };
    return std::ranges::any_of(tested_.inputs().used, is_there) ? nullptr : &reference().inputs().tensors;
  }

  /// Pairs each output with its counterpart in `expected_`, if it has one that can be compared.
  void pair_outputs(const CpuRuns* runs) {
    const auto places = pair_up(names_in(outputs_), names_in(expected_));
    const auto cpu_places = pair_up(names_in(outputs_), runs != nullptr ? names_in(runs->first) : Strings{});
    pairs_.clear();
    comparison_.skipped.clear();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!places[i] || !measure::is_comparable(expected_[*places[i]])) {
        comparison_.skipped.push_back(outputs_[i].name);
        continue;
      }
      const model::Tensor& expected = expected_[*places[i]];
      OutputPair& pair = pairs_.emplace_back(outputs_[i], expected, criterion_of(outputs_[i], expected.name));
      measure::widen_to_one_type(pair.actual, pair.expected);
      if (!cpu_places[i] || !measure::is_comparable(runs->first[*cpu_places[i]])) continue;
      const model::Tensor& first = runs->first[*cpu_places[i]];
      const model::Tensor& last = runs->last[*cpu_places[i]];
      if (!request_.golden.empty())
        pair.on_cpu = model::is_numeric(first.type) ? model::converted(first, pair.actual.type) : first;
      pair.is_random = measure::compare_tensors(last, first, pair.criterion).differs();
      if (pair.is_random)
        own_cosines_[pair.actual.name] = measure::measure_output(last, first, pair.criterion, 1).cosine;
    }
  }

  /// As the caches that a merged decoder's other branch would have filled.
  [[nodiscard]] bool is_left_empty_by_a_branch(const OutputDifference& output) const {
    const model::Graph& graph = tested_.source_graph();
    const model::Value* value = graph.find_value(output.name);
    const model::Node* last = value != nullptr ? model::last_computation(graph, *value) : nullptr;
    return output.elements == 0 && last != nullptr && last->op == "If";
  }

  /// Agreement on a blank output proves nothing, unless the tensors that feed it agree. Where those cannot be read,
  /// another output may vouch for a provider, but not for another export, whose fault may lie in this output alone.
  void settle_blank_outputs() {
    auto& outputs = comparison_.outputs;
    if (!std::ranges::contains(outputs, Doubt::Blank, &OutputDifference::doubt)) return;
    const bool is_same_model = !other_ && request_.golden.empty();
    if (is_same_model) judge_blank_by_feeders(reference(), criteria_, outputs);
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
    if (found == comparison_.outputs.end() || found->is_missing || !can_locate_ || tested_.has_source()) return;
    const auto pair = std::ranges::find(pairs_, found->name, [](const OutputPair& own) { return own.actual.name; });
    if (pair->is_random) return;
    OutputDifference wrong = *found;
    if (!wrong.judged_by.empty()) wrong.name = wrong.judged_by;
    const std::string reference_name = other_ ? pair->expected.name : wrong.name;
    const auto node = locate_divergence(
        cut_ ? cut_->tested : tested_, cut_ ? cut_->reference : reference(), wrong, cut_ ? wrong.name : reference_name,
        [&](const model::Tensor& tensor) { return criterion_of(tensor, tensor.name); }, plan_.final_graph);
    if (!node) return;
    if (node->op.empty())
      result_.gaps.emplace_back(
          "the first wrong node was not found: the model does not load or run with its inner tensors read out");
    Comparison& result = *result_.comparison;
    std::tie(result.first_wrong_node, result.first_wrong_op, result.changed_fusion, result.hid_fault,
             result.first_wrong_place) =
        std::tie(node->name, node->op, node->changed_fusion, node->hid_fault, node->place);
  }

  /// An output that passed only at a widened tolerance, or could not be judged, is wrong if a stretch between two
  /// quantizers is. If every stretch is right, a few unforeseen jumps come from the quantizers.
  void look_between_quantizers() {
    const auto open = std::ranges::find_if(comparison_.outputs, [](const OutputDifference& output) {
      return output.doubt == Doubt::Sensitive || (output.matches() && (output.is_widened || output.excused > 0));
    });
    if (open == comparison_.outputs.end() || !can_locate_ ||
        std::ranges::any_of(comparison_.outputs, &OutputDifference::differs))
      return;
    auto cut = cut_at_quantizers(tested_, reference());
    if (!cut) return;
    Strings names = cut->tensors;
    for (const OutputPair& pair : pairs_) add_unique(names, pair.actual.name);
    const auto stretches = judge_inner(cut->tested, cut->reference, names, [&](const model::Tensor& tensor) {
      measure::Criterion criterion = criterion_of(tensor, tensor.name);
      criterion.least_size = std::max(criterion.least_size, kLeastInnerSize);
      return criterion;
    });
    if (stretches.size() == names.size() && std::ranges::all_of(stretches, &OutputDifference::matches))
      std::ranges::for_each(comparison_.outputs, measure::excuse_unforeseen_jumps);
    for (const OutputDifference& stretch : stretches) {
      if (!stretch.differs()) continue;
      const auto own = std::ranges::find(comparison_.outputs, stretch.name, &OutputDifference::name);
      OutputDifference& output = own != comparison_.outputs.end() ? *own : *open;
      const std::string name = std::exchange(output, stretch).name;
      if (name != stretch.name) output.judged_by = std::exchange(output.name, name);
      cut_ = std::move(cut);
      return;
    }
  }

  /// The other branch's inputs are a guess, so only a clear difference from a finite reference counts. Returns the
  /// whole comparison of a branch that has one.
  std::optional<Compared> look_at_other_branches() {
    if (tested_.has_source() || tested_.format() != model::ModelFormat::Onnx || pairs_.empty() ||
        reference().format() != model::ModelFormat::Onnx ||
        std::ranges::any_of(comparison_.outputs, &OutputDifference::differs))
      return std::nullopt;
    const std::vector<OtherBranch> branches = other_branches(tested_);
    if (!branches.empty() && !request_.golden.empty() && request_.more_golden.empty()) {
      result_.gaps.push_back(
          fmt("the golden outputs are of one run, so they say nothing of a run with {}. Those of "
              "`watch --record` cover several",
              branches[0].change));
    }
    if (!other_ && tested_.accelerators().empty()) return std::nullopt;
    Strings names;
    for (const OutputPair& pair : pairs_) {
      if (!pair.criterion.lineage.is_random) names.push_back(pair.actual.name);
    }
    for (const auto& [change, inputs, ifs] : branches) {
      protocol::channel::send_progress("with " + change);
      const TestedModel switched = (other_ ? tested_ : reference()).with_inputs(inputs);
      const TestedModel held_to =
          other_ ? reference().with_inputs(inputs_for_other(other_->graph(), inputs)) : switched;
      auto judged =
          judge_inner(switched, held_to, names, [&](const auto& tensor) { return criterion_of(tensor, tensor.name); });
      const auto run_on = [&](const TestedModel& model, Side side) {
        return read_out(model, side, model.inputs().tensors, {}, Step::RunningReference);
      };
      if (judged.empty() && !names.empty() && run_on(held_to, Side::Cpu) && !run_on(switched, Side::Providers))
        judged = {{.name = names[0], .is_missing = true}};
      if (judged.empty()) continue;
      comparison_.also_with.push_back(change);
      std::ranges::copy(ifs, back_inserter(comparison_.switched_ifs));
      const std::string when = fmt("with {}{}", change, request_.golden.empty() ? "" : ", against the CPU");
      for (const OutputDifference& output : judged) {
        if (!output.differs() || output.only_reference_not_finite > 0) continue;
        OutputDifference& own = *std::ranges::find(comparison_.outputs, output.name, &OutputDifference::name);
        own = output;
        own.name = fmt("{} ({})", output.name, when);
        can_locate_ = false;
      }
      if (can_locate_) continue;
      const auto outputs = run_on(switched, Side::Providers);
      return outputs ? compare_branch(tested_.with_inputs(inputs), *outputs, when) : std::nullopt;
    }
    return std::nullopt;
  }

  /// For its own figures and its first wrong node. Nothing if it does not differ this time.
  std::optional<Compared> compare_branch(const TestedModel& switched, const Tensors& outputs, const std::string& when) {
    const auto labelled = [&](Compared compared) {
      for (OutputDifference& output : compared.comparison->outputs) output.name = fmt("{} ({})", output.name, when);
      return compared;
    };
    ComparePlan plan{
        plan_.request, plan_.final_graph, {}, [&](const Compared& judged) { plan_.on_judged(labelled(judged)); }};
    if (plan.request) plan.request->golden = plan.request->save_folder = "";
    Comparer comparer(switched, outputs, std::move(plan));
    comparer.looks_further_ = false;
    const Compared found = comparer.run();
    const bool differs = found.comparison && std::ranges::any_of(found.comparison->outputs, &OutputDifference::differs);
    return differs ? std::optional(labelled(found)) : std::nullopt;
  }

  /// The CPU's integer kernels may overflow, so a quantized model has a second reference that cannot. The usual one
  /// stays only if it is nearer to the outputs, and differs from the other by no more than rounding.
  CpuRuns choose_reference(CpuRuns usual) {
    auto exact = reference().without_overflow();
    if (!exact) return usual;
    const auto run_twice = [&]() -> std::optional<CpuRuns> {
      protocol::channel::send_step(Step::RunningReference);
      const auto session = exact->create(exact->cpu_skeleton()).session;
      const auto run = [&] { return run_once(*exact, *session, exact->inputs().tensors, Step::RunningReference); };
      auto first = session ? run() : std::nullopt;
      auto last = first ? run() : std::nullopt;
      return last ? std::optional(CpuRuns{std::move(*first), std::move(*last)}) : std::nullopt;
    };
    auto runs = run_twice();
    if (!runs) return usual;
    if (total_error(steady_pairs(outputs_, usual.first)) <= total_error(steady_pairs(outputs_, runs->first))) {
      const auto judged = judge_pairs(*exact, exact->inputs().tensors, steady_pairs(usual.first, runs->first));
      if (std::ranges::none_of(judged, &OutputDifference::differs)) return usual;
      comparison_.cpu_overflows = !other_;
    }
    exact_ = std::move(exact);
    return std::move(*runs);
  }

  /// Of the outputs that are not random.
  [[nodiscard]] std::vector<OutputPair> steady_pairs(const Tensors& actual, const Tensors& expected) const {
    const auto places = pair_up(names_in(actual), names_in(expected));
    std::vector<OutputPair> pairs;
    for (size_t i = 0; i < actual.size(); ++i) {
      if (!places[i] || !measure::is_comparable(expected[*places[i]])) continue;
      OutputPair pair{actual[i], expected[*places[i]], criterion_of(actual[i], expected[*places[i]].name)};
      measure::widen_to_one_type(pair.actual, pair.expected);
      if (!pair.criterion.lineage.is_random) pairs.push_back(std::move(pair));
    }
    return pairs;
  }

  /// The largest output of the form that was asked for is the picture or the sound. Others may only look like one.
  [[nodiscard]] bool is_perceived(const OutputPair& pair) const {
    const auto is_larger_media = [&](const OutputPair& other) {
      return measure::is_media(other.expected, request_) && other.expected.size() > pair.expected.size();
    };
    return !pair.criterion.is_given && measure::is_media(pair.expected, request_) &&
           std::ranges::none_of(pairs_, is_larger_media);
  }

  /// Rounding is measured on `inputs`, unless that is null.
  std::vector<OutputDifference> judge_all(const Tensors* inputs) {
    std::vector<OutputDifference> results;
    std::vector<OutputPair> by_tolerance;
    for (const OutputPair& pair : pairs_) {
      OutputDifference& result = results.emplace_back();
      if (is_perceived(pair) || inputs == nullptr)
        result = measure::compare_tensors(pair.actual, pair.expected, pair.criterion);
      if (is_perceived(pair)) measure::judge_as_perceived(pair.actual, pair.expected, request_, result);
      if (result.is_perceptibly_wrong && pair.is_random) result.doubt = Doubt::Random;
      if (result.perceived.empty() && inputs != nullptr) by_tolerance.push_back(pair);
    }
    if (inputs == nullptr) return results;
    const std::vector<OutputDifference> judged = judge_pairs(reference(), *inputs, by_tolerance);
    for (size_t next = 0; OutputDifference& result : results) {
      if (result.perceived.empty()) result = judged.at(next++);
    }
    return results;
  }

  /// False if the inputs are at fault.
  bool against_cpu() {
    auto runs = run_on_cpu();
    if (!runs) {
      // GPU kernels do not check their indices.
      if (classify_message(runs.error().message) == Fault::IndexOutOfRange) {
        result_.run_failure = tested_.describe_failure(runs.error());
        result_.run_failure->fails_on_cpu = true;
        return false;
      }
      comparison_.reference = Reference::NoReference;
      comparison_.no_reference_message = plain_message(runs.error().message);
      return true;
    }
    expected_ = runs->first;
    pair_outputs(&*runs);
    comparison_.outputs = judge_all(&reference().inputs().tensors);
    const auto places = pair_up(names_in(expected_), names_in(outputs_));
    for (size_t i = 0; i < places.size(); ++i) {
      if (!places[i]) comparison_.outputs.push_back({.name = expected_[i].name, .is_missing = true});
    }
    return true;
  }

  /// Golden outputs have no inner tensors, so a divergence is looked for against the CPU, if that agrees with them.
  bool against_golden() {
    protocol::channel::send_step(Step::RunningReference);
    expected_ = model::read_golden(request_.golden);
    for (model::Tensor& golden : expected_) {
      const model::Value* declared = tested_.source_graph().find_value(golden.name);
      const bool is_optional = declared != nullptr && declared->collection == Collection::Optional;
      if (is_optional && golden.parts.size() == 1 && declared->held().collection == Collection::None)
        golden = model::Tensor(golden.parts[0]);
      if (declared != nullptr) golden.name = declared->name;
      golden = model::flattened(std::move(golden));
    }
    const auto places = pair_up(names_in(expected_), names_in(outputs_));
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i]) continue;
      throw InputError(fmt("{} has the output \"{}\", and the model does not", request_.golden, expected_[i].name),
                       "the model's outputs are " + join_some(names_in(outputs_), 12));
    }
    pair_outputs(nullptr);
    comparison_.outputs = judge_all(nullptr);
    if (std::ranges::none_of(comparison_.outputs, &OutputDifference::differs)) return true;
    const auto runs = run_on_cpu();
    pair_outputs(runs ? &*runs : nullptr);
    const auto differs_on_cpu = [](const OutputPair& pair) {
      return pair.on_cpu && !pair.is_random &&
             measure::compare_tensors(*pair.on_cpu, pair.expected, pair.criterion).differs();
    };
    comparison_.cpu_differs_too = std::ranges::any_of(pairs_, differs_on_cpu);
    can_locate_ = runs && !comparison_.cpu_differs_too;
    if (!can_locate_) {
      // They may come from a finer export.
      is_another_export_ = true;
      pair_outputs(runs ? &*runs : nullptr);
    }
    comparison_.outputs = judge_all(&tested_.inputs().tensors);
    return true;
  }

  void add_metrics() {
    bool has_media = request_.media == Media::None || request_.media_is_optional || expected_.empty();
    Strings shapes;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      protocol::channel::send_step(Step::RunningReference);
      protocol::channel::send_progress(fmt("measuring output {} of {}", i + 1, pairs_.size()));
      const auto& [got, wanted, criterion, on_cpu, is_random] = pairs_[i];
      const OutputDifference& difference = comparison_.outputs[i];
      OutputMetrics& metrics =
          comparison_.metrics.emplace_back(measure::measure_output(got, wanted, criterion, request_.top_k));
      metrics.name = got.name;
      if (difference.doubt == Doubt::None) metrics.matches = difference.matches();
      if (difference.doubt != Doubt::None) metrics.unjudged = difference.doubt;
      metrics.perceived = difference.perceived.empty() ? std::nullopt : std::optional(difference.perceived);
      if (!difference.are_labels && !metrics.perceived) metrics.tolerance = difference.tolerance;
      if (is_random) metrics.reference_cosine = own_cosines_.at(got.name);
      has_media |= measure::is_media(wanted, request_);
      shapes.push_back(fmt("{} ({})", got.name, shape_text(wanted.dims)));
      measure::add_media(got, wanted, request_, static_cast<size_t>(find_tensor(outputs_, got.name) - outputs_.data()),
                         metrics);
    }
    if (!has_media) {
      throw InputError(fmt("<<media>> {0}: no output has the shape of {1}: they are {2}", name_of(request_.media),
                           request_.media == Media::Picture ? "an image" : "audio", join_some(shapes, 4)),
                       "leave out <<media>>, or give larger inputs with <<shapes>> or <<dims>>");
    }
  }

  const TestedModel& tested_;
  const Tensors& outputs_;
  ComparePlan plan_;
  CompareRequest request_;
  measure::Criteria criteria_;
  bool is_another_export_;
  Compared result_;
  Comparison comparison_;
  /// Set if the mismatch showed only there.
  std::optional<CutModels> cut_;
  std::optional<TestedModel> other_;
  /// The reference without overflow, if that was chosen.
  std::optional<TestedModel> exact_;
  std::vector<model::Lineage> other_lineage_;
  Tensors expected_;
  /// The first of Comparison::outputs are those of these, in this order.
  std::vector<OutputPair> pairs_;
  /// Between two runs on the CPU, for each output that is random.
  std::map<std::string, std::optional<double>> own_cosines_;
  bool can_locate_ = true;
  bool looks_further_ = true;
};

}  // namespace

EarlyReference prepare_reference(const TestedModel& tested) {
  if (!tested.may_load_twice()) return {};
  return std::async(std::launch::async, [tested, plan = tested.as_reference()] {
    return Session::create(tested.ort(), tested.appender(), plan);
  });
}

Compared compare_with_reference(const TestedModel& tested, const std::vector<model::Tensor>& outputs,
                                ComparePlan plan) {
  return Comparer(tested, outputs, std::move(plan)).run();
}

CpuTrial try_on_cpu(const TestedModel& tested) {
  const auto session = open_on_cpu(tested);
  if (!session) return {};
  if (session->run(Feed(tested.ort(), tested.inputs().tensors))) return {false};
  return {true, at_sizes_that_run(tested, *session,
                                  [] { protocol::channel::send_progress("trying other sizes for the inputs"); })};
}

}  // namespace whereran::worker::inline outputs
