#include "worker/steps/change_trials.hpp"

#include "model/edit/node_variants.hpp"
#include "protocol/channel.hpp"
#include "rewrite/advice.hpp"
#include "worker/outputs/pairs.hpp"
#include "worker/outputs/trials.hpp"

namespace whereran::worker::inline steps {
namespace {

constexpr double kTrialMilliseconds = 60'000;
/// Past this many elements, even work on shapes and masks is worth moving.
constexpr uint64_t kLargestBookkeeping = 4096;

CpuTally tally_of(const placement::PlacementLog& log) {
  CpuTally tally;
  for (const auto& [op, name, provider] : log.nodes) {
    if (op::is_copy(op)) {
      ++tally.copies;
    } else if (runs_on_cpu(provider)) {
      ++tally.nodes;
      if (!op::is_bookkeeping(op)) add_unique(tally.operators, op);
      tally.computing += op::is_bookkeeping(op) ? 0 : 1;
      tally.products += op::is_product(op) ? 1 : 0;
    }
  }
  // ORT lists no node when one provider has them all.
  tally.has_all = log.counts.size() == 1 && runs_on_cpu(log.counts.begin()->first);
  if (tally.has_all) tally.nodes = tally.computing = log.counts.begin()->second;
  return tally;
}

/// Small bookkeeping that never waits for the device needs no cure, and a trial costs a session.
bool needs_a_cure(const PlacedGraph& graph) {
  const auto matters = [&](size_t index) {
    const Edge& edge = graph.edges[index];
    return edge.is_model_output || element_count(edge.dims.value_or(Dims{})).value_or(0) > kLargestBookkeeping;
  };
  return std::ranges::any_of(graph.nodes, [&](const PlacedNode& node) {
    return node.op == "MemcpyToHost" ||
           (runs_on_cpu(node.provider) && (!op::is_bookkeeping(node.op) || std::ranges::any_of(node.outputs, matters)));
  });
}

class ChangeTrials {
 public:
  ChangeTrials(const TestedModel& tested, Survey& survey, const Tensors& outputs)
      : tested_(tested),
        probes_(survey.joined.placed.probes),
        before_(tally_of(survey.log)),
        outputs_(outputs),
        criteria_(criteria_for(tested, &survey.joined.graph)) {
    for (const model::Value& value : survey.joined.graph.values)
      inferred_.try_emplace(value.name, value.name, value.type, value.dims);
  }

  /// These share one change.
  void try_together(const std::vector<const Cure*>& cures) {
    std::vector<ProviderChoice> providers = tested_.active();
    std::map<std::string, model::NodeChange> nodes;
    std::optional<int64_t> opset;
    const auto* option = probes_[cures[0]->probe].change->as<WithOption>();
    for (const Cure* cure : cures) {
      nodes.insert(cure->nodes.begin(), cure->nodes.end());
      if (option == nullptr && cure->taken.opset != probes_[cure->probe].opset) opset = cure->taken.opset;
    }
    if (option != nullptr) {
      providers[0].options[option->key] = option->value;
      if (option->value.empty()) providers[0].options.erase(option->key);
    } else if (nodes.empty()) {
      return;
    }
    const auto trial = try_model(providers, model::with_changes(tested_.graph(), nodes), opset);
    for (const Cure* cure : cures) probes_[cure->probe].trial = trial;
  }

  void find_best_opset(const std::vector<const Cure*>& cures, const AskAlone& is_taken) {
    const auto rank = [](const ChangeTrial& trial) {
      const CpuTally& tally = trial.after;
      return std::tuple(trial.changes_outputs, tally.has_all, tally.computing, tally.copies, tally.nodes);
    };
    model::LoneNode any = cures[0]->taken;
    any.opset = probes_[cures[0]->probe].opset;
    std::optional<ChangeTrial> best;
    for (const model::NodeVariant& variant : model::at_other_opsets(any)) {
      if (time_.milliseconds() > kTrialMilliseconds) return;
      std::vector<const Cure*> taken;
      for (const Cure* cure : cures) {
        model::LoneNode node = cure->taken;
        node.opset = variant.node.opset;
        if (is_taken(node)) taken.push_back(cure);
      }
      if (taken.empty()) continue;
      const auto trial = try_model(tested_.active(), *tested_.graph().bytes, variant.node.opset);
      if (!trial || (best && rank(*trial) >= rank(*best))) continue;
      best = trial;
      for (const Cure* cure : cures) {
        Probe& probe = probes_[cure->probe];
        probe.trial.reset();
        if (has(taken, cure)) std::tie(probe.change, probe.trial) = std::pair(variant.change, trial);
      }
      const auto was_there = [&](const std::string& op) { return has(before_.operators, op); };
      if (taken.size() == cures.size() && std::ranges::all_of(trial->after.operators, was_there)) return;
    }
  }

 private:
  /// Nothing if the model does not load so, or the time is up.
  std::optional<ChangeTrial> try_model(std::vector<ProviderChoice> providers, const std::string& as_it_is,
                                       std::optional<int64_t> opset) {
    if (time_.milliseconds() > kTrialMilliseconds) return std::nullopt;
    const auto model = opset ? rewrite::moved_to_opset(as_it_is, *opset, inferred_) : as_it_is;
    if (!model) return std::nullopt;
    protocol::channel::send_step(Step::Probing);
    SessionPlan plan = tested_.skeleton(std::move(providers), *model);
    plan.verbose = true;
    const Created created = tested_.create(plan);
    const placement::PlacementLog log = read_placement_log(created.log);
    if (!created.session || !log.complete) return std::nullopt;
    ChangeTrial trial{before_, tally_of(log)};
    trial.changes_outputs = trial.places_better() && !outputs_.empty() && !keeps_outputs(*created.session);
    return trial;
  }

  [[nodiscard]] bool keeps_outputs(const Session& session) {
    const Tensors& inputs = tested_.inputs().tensors;
    const auto values = session.run(Feed(tested_.ort(), inputs));
    return values && !first_changed_output(tested_, inputs, session.read(*values), outputs_, criteria_);
  }

  const TestedModel& tested_;
  std::vector<Probe>& probes_;
  CpuTally before_;
  const Tensors& outputs_;
  measure::Criteria criteria_;
  rewrite::Inferred inferred_;
  os::Stopwatch time_;
};

}  // namespace

void try_on_whole_model(const TestedModel& tested, Survey& survey, const std::vector<Cure>& cures,
                        const Tensors& outputs, const AskAlone& is_taken) {
  const PlacedGraph& graph = survey.joined.placed;
  // A compiling provider would build the whole model again for each trial.
  if (tested.format() != model::ModelFormat::Onnx || !survey.log.complete || !needs_a_cure(graph) ||
      std::ranges::any_of(tested.active(), compiles, &ProviderChoice::id))
    return;
  std::vector<const Cure*> opsets;
  std::vector<std::vector<const Cure*>> alike;
  for (const Cure& cure : cures) {
    const Probe& probe = graph.probes[cure.probe];
    const auto group = std::ranges::find(alike, probe.change->text(), [&](const std::vector<const Cure*>& others) {
      return graph.probes[others[0]->probe].change->text();
    });
    (probe.change->reason == Reason::Opset ? opsets
     : group != alike.end()                ? *group
                                           : alike.emplace_back())
        .push_back(&cure);
  }
  ChangeTrials trials(tested, survey, outputs);
  if (!opsets.empty()) trials.find_best_opset(opsets, is_taken);
  for (const auto& group : alike) {
    protocol::channel::send(graph.probes);
    trials.try_together(group);
  }
  protocol::channel::send(graph.probes);
}

}  // namespace whereran::worker::inline steps
