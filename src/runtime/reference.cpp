#include "runtime/reference.hpp"

#include "catalog/messages.hpp"
#include "catalog/operators.hpp"
#include "host/machine.hpp"
#include "measure/media.hpp"
#include "measure/metrics.hpp"
#include "measure/statistics.hpp"
#include "model/data_set.hpp"
#include "model/input_files.hpp"
#include "runtime/channel.hpp"
#include "runtime/locate.hpp"
#include "runtime/timed_runs.hpp"
#include "util/file.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

using Tensors = std::vector<Tensor>;

/// The second run also shows whether the model is random by design.
constexpr RunBudget kReferenceRuns{.least = 1, .most = 5, .milliseconds = 200};

OrtResult<Session> open_on_cpu(Workshop& shop) {
  channel::send_step(Step::RunningReference);
  if (shop.cpu_session.valid()) return shop.cpu_session.get();
  return shop.create(shop.as_reference()).session;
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
        request_(shop.request.compare.value_or(CompareRequest{})) {
    const Graph& graph = shop.format == ModelFormat::Ort && final_graph != nullptr ? *final_graph : shop.source_graph();
    tolerance_ = tolerance_for(shop, final_graph);
    comparison_ = {.tolerance = tolerance_.relative, .precision = tolerance_.precision};
    const auto jumpy = std::ranges::find_if(graph.nodes, op::is_discontinuous, &Node::op);
    if (jumpy != graph.nodes.end()) comparison_.discontinuous_op = jumpy->op;
  }

  void run() {
    if (!(request_.golden.empty() ? against_cpu() : against_golden())) return channel::send(shop_.seen);
    if (shop_.request.compare) add_metrics();
    if (!request_.save_folder.empty() && !expected_.empty()) {
      write_data_set(request_.save_folder, reference().inputs.tensors, expected_);
      comparison_.saved_to = request_.save_folder;
    }
    shop_.seen.comparison = comparison_;
    channel::send(shop_.seen);
    const auto wrong = std::ranges::find_if_not(comparison_.outputs, &OutputDifference::matches);
    if (wrong == comparison_.outputs.end() || wrong->is_missing || !can_locate_ || shop_.source) return;
    const Strings names = names_in(outputs_);
    const auto place = pair_up(names, names_in(expected_))
                           .at(static_cast<size_t>(std::ranges::find(names, wrong->name) - names.begin()));
    locate_divergence(shop_, reference(), *wrong, other_ ? expected_.at(place.value()).name : wrong->name, tolerance_,
                      final_graph_);
  }

 private:
  struct CpuRuns {
    Tensors first;
    Tensors last;
  };

  Workshop& reference() { return other_ ? *other_ : shop_; }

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
      Tensor tensor = shop_.inputs.tensors[*places[i]];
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

  /// Calls `action` for each of `actual` that has a counterpart which can be compared, with the two in one type.
  template <typename Action>
  Strings for_each_pair(const Tensors& actual, const Tensors& expected, Action action) const {
    const auto places = pair_up(names_in(actual), names_in(expected));
    Strings skipped;
    for (size_t i = 0; i < actual.size(); ++i) {
      if (!places[i] || !is_comparable(expected[*places[i]])) {
        skipped.push_back(actual[i].name);
        continue;
      }
      Tensor got = actual[i];
      Tensor wanted = expected[*places[i]];
      wanted.name = got.name;
      widen_to_one_type(got, wanted);
      action(i, got, wanted);
    }
    return skipped;
  }

  [[nodiscard]] bool all_match(const Tensors& actual, const Tensors& expected) const {
    bool match = true;
    for_each_pair(actual, expected, [&](size_t, const Tensor& got, const Tensor& wanted) {
      match &= compare_tensors(got, wanted, tolerance_).matches();
    });
    return match;
  }

  void compare_outputs() {
    comparison_.skipped = for_each_pair(outputs_, expected_, [&](size_t, const Tensor& got, const Tensor& wanted) {
      comparison_.outputs.push_back(compare_tensors(got, wanted, tolerance_));
    });
  }

  /// Chance explains any value of an output that differs between the runs, but one that is not finite. Integers can
  /// agree by chance, so they count as random too.
  void allow_for_chance(const CpuRuns& runs) {
    const auto places = pair_up(names_in(outputs_), names_in(runs.first));
    for_each_pair(outputs_, expected_, [&](size_t index, const Tensor& got, const Tensor& wanted) {
      if (!places[index] || !is_comparable(runs.first[*places[index]])) return;
      const Tensor& one = runs.first[*places[index]];
      const Tensor& other = runs.last[*places[index]];
      if (is_floating(one.type) && compare_tensors(other, one, tolerance_).matches()) return;
      std::erase_if(comparison_.outputs, [&](const OutputDifference& output) { return output.name == got.name; });
      own_cosines_[got.name] = measure_output(other, one, tolerance_, 1).cosine;
      if (!has_non_finite(got) || has_non_finite(wanted)) return;
      const OutputMetrics counts = measure_output(got, wanted, tolerance_, 1);
      const uint64_t count = counts.nans + counts.infinities;
      comparison_.outputs.push_back({got.name, got.dims, got.dims, false, got.size(), count, count});
    });
    if (std::ranges::all_of(comparison_.outputs, &OutputDifference::matches)) comparison_.reference = Reference::Random;
    can_locate_ = false;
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
    compare_outputs();
    const auto places = pair_up(names_in(expected_), names_in(outputs_));
    for (size_t i = 0; i < places.size(); ++i) {
      if (!places[i]) comparison_.outputs.push_back({.name = expected_[i].name, .is_missing = true});
    }
    if (!all_match(runs->last, runs->first)) allow_for_chance(*runs);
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
    compare_outputs();
    if (std::ranges::all_of(comparison_.outputs, &OutputDifference::matches)) return true;
    auto runs = run_on_cpu();
    if (runs && !all_match(runs->last, runs->first)) {
      allow_for_chance(*runs);
    } else {
      comparison_.cpu_differs_too = runs && !all_match(runs->first, expected_);
      can_locate_ = runs && !comparison_.cpu_differs_too;
    }
    return true;
  }

  void add_metrics() {
    bool has_media = request_.media == Media::None || request_.media_is_optional || expected_.empty();
    Strings shapes;
    for_each_pair(outputs_, expected_, [&](size_t index, const Tensor& got, const Tensor& wanted) {
      channel::send_step(Step::RunningReference);
      OutputMetrics& metrics =
          comparison_.metrics.emplace_back(measure_output(got, wanted, tolerance_, request_.top_k));
      const auto difference = std::ranges::find(comparison_.outputs, got.name, &OutputDifference::name);
      if (difference != comparison_.outputs.end()) metrics.matches = difference->matches();
      if (own_cosines_.contains(got.name)) metrics.reference_cosine = own_cosines_.at(got.name);
      has_media |= is_media(wanted, request_);
      shapes.push_back(fmt("{} ({})", got.name, shape_text(wanted.dims)));
      add_media(got, wanted, request_, index, metrics);
    });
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
  Tolerance tolerance_;
  Comparison comparison_;
  std::optional<Workshop> other_;
  Tensors expected_;
  /// Between two runs on the CPU, for each output that is random.
  std::map<std::string, std::optional<double>> own_cosines_;
  bool can_locate_ = true;
};

}  // namespace

Tolerance tolerance_for(const Workshop& shop, const Graph* final_graph) {
  const Options variables = relevant_variables(own_environment());
  Tolerance tolerance = choose_tolerance(shop.source_graph(), shop.accelerators(), variables);
  if (final_graph != nullptr) {
    // Only the final graph has a type for every tensor.
    const Tolerance other = choose_tolerance(*final_graph, shop.accelerators(), variables);
    if (other.relative >= tolerance.relative) tolerance = other;
  }
  if (shop.request.tolerance)
    std::tie(tolerance.relative, tolerance.precision) = std::pair(*shop.request.tolerance, "");
  tolerance.integers_may_flip &= tolerance.relative > 0;
  return tolerance;
}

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
