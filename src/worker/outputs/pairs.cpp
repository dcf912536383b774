#include "worker/outputs/pairs.hpp"

#include <deque>
#include <set>

#include "host/machine.hpp"
#include "measure/outputs/metrics.hpp"
#include "measure/outputs/outputs.hpp"
#include "measure/outputs/sensitivity.hpp"
#include "os/file.hpp"

namespace whereran::worker::inline outputs {
namespace {

/// Fewer random values than this can be far apart, or all agree, by chance.
constexpr uint64_t kLeastRandomSample = 64;
constexpr size_t kMostFeeders = 12;

const model::Tensor& baseline_of(const OutputPair& pair) { return pair.on_cpu ? *pair.on_cpu : pair.expected; }

bool could_be_rounding(const OutputDifference& difference, const OutputPair& pair) {
  const bool is_exact = pair.criterion.tolerance == 0 && !pair.is_random;
  return difference.differs() && !difference.is_missing && !is_exact &&
         difference.not_finite + difference.only_reference_not_finite == 0;
}

/// Judges again the pairs at `open`, which share the arithmetic that is imposed on them.
void measure_rounding(const TestedModel& reference, const Tensors& inputs, const std::vector<OutputPair>& pairs,
                      const std::vector<size_t>& open, std::vector<OutputDifference>& results) {
  std::vector<measure::Sensitivity> sensitivities;
  Strings names;
  for (const size_t index : open) {
    sensitivities.emplace_back(baseline_of(pairs[index]), pairs[index].criterion);
    names.push_back(baseline_of(pairs[index]).name);
  }
  const std::vector<OutputDifference> unmeasured = results;
  run_with_rounding_errors(reference, inputs, names, pairs[open[0]].criterion.imposed, [&](const Tensors& outputs) {
    bool wants_more = false;
    for (size_t i = 0; i < open.size(); ++i) {
      const OutputPair& pair = pairs[open[i]];
      const model::Tensor* moved = find_tensor(outputs, names[i]);
      if (moved == nullptr || results[open[i]].matches()) continue;
      sensitivities[i].add(model::is_numeric(moved->type) ? model::converted(*moved, baseline_of(pair).type) : *moved);
      results[open[i]] = sensitivities[i].judge(unmeasured[open[i]], pair.actual, pair.expected);
      wants_more |= !results[open[i]].matches();
    }
    return wants_more;
  });
}

void allow_for_the_unknown(const OutputPair& pair, OutputDifference& result) {
  if (result.matches()) return;
  const model::Lineage& lineage = pair.criterion.lineage;
  const bool is_small = result.elements < kLeastRandomSample;
  const bool is_unmeasured = result.noisy_runs == 0;
  if (pair.is_random ? is_small || is_unmeasured || !result.differs()
                     : lineage.is_random && is_small && result.are_labels) {
    result.doubt = Doubt::Random;
  } else if (is_unmeasured && lineage.has_jump && (!pair.criterion.is_given || result.are_labels)) {
    result.doubt = Doubt::Unmeasured;
  }
}

/// Walks back from blank outputs through the tensors that follow real ones.
class FeederWalk {
 public:
  FeederWalk(const model::Graph& graph, const std::vector<model::Lineage>& lineage)
      : graph_(graph), lineage_(lineage) {}

  /// Calls `goes_behind` for each real tensor that is reached, nearest first. False if a node with a body was met.
  bool from(const std::string& output, const std::function<bool(const std::string&)>& goes_behind) const {
    std::deque<size_t> pending{graph_.value_by_name.at(output)};
    std::set<size_t> seen;
    bool is_whole = true;
    for (; !pending.empty(); pending.pop_front()) {
      const size_t producer = graph_.values[pending.front()].producer;
      if (producer == model::kOmitted || op::reads_only_shape(graph_.nodes[producer].op)) continue;
      is_whole &= !graph_.nodes[producer].has_body;
      for (const size_t input : graph_.nodes[producer].inputs) {
        if (input == model::kOmitted || !lineage_[input].follows_real || !seen.insert(input).second) continue;
        const model::Value& value = graph_.values[input];
        if (value.producer == model::kOmitted) continue;
        const bool is_computed = lineage_[input].is_real && !op::moves_data(graph_.nodes[value.producer].op);
        if (!is_computed || goes_behind(value.name)) pending.push_back(input);
      }
    }
    return is_whole;
  }

 private:
  const model::Graph& graph_;
  const std::vector<model::Lineage>& lineage_;
};

/// Every real value behind it comes from inputs that have no elements, as in the sum of nothing.
bool is_made_from_nothing(const TestedModel& tested, const std::vector<model::Lineage>& lineage,
                          const std::string& name) {
  const model::Graph& graph = tested.graph();
  std::vector<size_t> behind{graph.value_by_name.at(name)};
  std::set<size_t> seen;
  bool has_source = false;
  for (size_t at = 0; at < behind.size(); ++at) {
    const model::Value& value = graph.values[behind[at]];
    if (value.producer == model::kOmitted) {
      const model::Tensor* input = find_tensor(tested.inputs().tensors, value.name);
      if (input == nullptr || input->size() > 0) return false;
      has_source = true;
      continue;
    }
    if (graph.nodes[value.producer].has_body) return false;
    for (const size_t input : graph.nodes[value.producer].inputs) {
      if (input != model::kOmitted && lineage[input].follows_real && seen.insert(input).second) behind.push_back(input);
    }
  }
  return has_source;
}

}  // namespace

measure::Criteria criteria_for(const TestedModel& tested, const model::Graph* final_graph) {
  return {tested.source_graph(), final_graph, tested.accelerators(), host::relevant_variables(os::own_environment()),
          tested.spec().tolerance};
}

std::vector<OutputDifference> judge_pairs(const TestedModel& reference, const Tensors& inputs,
                                          const std::vector<OutputPair>& pairs) {
  std::vector<OutputDifference> results;
  std::map<model::Arithmetic, std::vector<size_t>> open;
  for (const OutputPair& pair : pairs) {
    results.push_back(measure::compare_tensors(pair.actual, pair.expected, pair.criterion));
    if (could_be_rounding(results.back(), pair)) open[pair.criterion.imposed].push_back(results.size() - 1);
  }
  for (const auto& [imposed, indices] : open) {
    measure_rounding(reference, inputs, pairs, indices, results);
    for (const size_t index : indices) allow_for_the_unknown(pairs[index], results[index]);
  }
  return results;
}

std::vector<OutputDifference> judge_inner(const TestedModel& tested, const TestedModel& reference, const Strings& names,
                                          const std::function<measure::Criterion(const model::Tensor&)>& criterion_of) {
  const auto actual = read_out(tested, Side::Providers, tested.inputs().tensors, names, Step::RunningReference);
  const auto expected =
      actual ? read_out(reference, Side::Cpu, reference.inputs().tensors, names, Step::RunningReference) : std::nullopt;
  std::vector<OutputPair> pairs;
  for (const auto& name : expected ? names : Strings{}) {
    const model::Tensor* got = find_tensor(*actual, name);
    const model::Tensor* wanted = find_tensor(*expected, name);
    if (got == nullptr || wanted == nullptr || !measure::is_comparable(*wanted)) continue;
    OutputPair& pair = pairs.emplace_back(*got, *wanted, criterion_of(*got));
    measure::widen_to_one_type(pair.actual, pair.expected);
  }
  return judge_pairs(reference, reference.inputs().tensors, pairs);
}

void judge_blank_by_feeders(const TestedModel& tested, const measure::Criteria& criteria,
                            std::vector<OutputDifference>& outputs) {
  if (tested.format() != model::ModelFormat::Onnx || tested.has_source()) return;
  const FeederWalk walk(tested.graph(), criteria.lineage());
  Strings names;
  for (const OutputDifference& output : outputs) {
    if (output.doubt != Doubt::Blank) continue;
    size_t taken = 0;
    walk.from(output.name, [&](const std::string& name) {
      if (++taken <= kMostFeeders) add_unique(names, name);
      return taken < kMostFeeders;
    });
  }
  const auto feeders = names.empty() ? std::vector<OutputDifference>{}
                                     : judge_inner(tested, tested, names,
                                                   [&](const model::Tensor& tensor) { return criteria.of(tensor); });
  for (OutputDifference& output : outputs) {
    if (output.doubt != Doubt::Blank) continue;
    const OutputDifference* decisive = nullptr;
    bool has_feeders = false;
    const bool is_whole = walk.from(output.name, [&](const std::string& name) {
      has_feeders = true;
      const auto feeder = std::ranges::find(feeders, name, &OutputDifference::name);
      if (feeder == feeders.end()) return false;
      if (feeder->doubt == Doubt::None && (decisive == nullptr || feeder->differs())) decisive = &*feeder;
      return feeder->doubt == Doubt::Blank;
    });
    if (decisive != nullptr) {
      const std::string name = std::exchange(output, *decisive).name;
      output.judged_by = std::exchange(output.name, name);
    } else if ((is_whole && !has_feeders) || is_made_from_nothing(tested, criteria.lineage(), output.name)) {
      // It comes straight from the inputs, so there is nothing else that could be wrong.
      output.doubt = Doubt::None;
    }
  }
}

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
  for (const model::Tensor& tensor : tensors) names.push_back(tensor.name);
  return names;
}

double total_error(const std::vector<OutputPair>& pairs) {
  double sum = 0;
  for (const OutputPair& pair : pairs) {
    if (measure::compare_tensors(pair.actual, pair.expected, pair.criterion).differs())
      sum += measure::measure_output(pair.actual, pair.expected, pair.criterion, 1).relative_error.value_or(1);
  }
  return sum;
}

}  // namespace whereran::worker::inline outputs
