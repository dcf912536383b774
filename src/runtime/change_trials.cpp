#include "runtime/change_trials.hpp"

#include "catalog/operators.hpp"
#include "catalog/providers.hpp"
#include "model/node_variants.hpp"
#include "runtime/channel.hpp"
#include "util/clock.hpp"

namespace whereran {
namespace {

constexpr double kTrialMilliseconds = 60'000;
/// Past this many elements, even work on shapes and masks is worth moving.
constexpr uint64_t kLargestBookkeeping = 4096;

CpuTally tally_of(const PlacementLog& log) {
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
  ChangeTrials(Workshop& shop, Survey& survey)
      : shop_(shop), probes_(survey.joined.placed.probes), before_(tally_of(survey.log)) {}

  /// These share one change.
  void try_together(const std::vector<const Cure*>& cures) {
    std::vector<ProviderChoice> providers = shop_.active();
    std::map<std::string, NodeChange> nodes;
    std::optional<int64_t> opset;
    for (const Cure* cure : cures) {
      nodes.insert(cure->nodes.begin(), cure->nodes.end());
      if (!cure->option && cure->taken.opset != probes_[cure->probe].opset) opset = cure->taken.opset;
    }
    if (const auto& option = cures[0]->option) {
      providers[0].options[option->first] = option->second;
      if (option->second.empty()) providers[0].options.erase(option->first);
    } else if (nodes.empty()) {
      return;
    }
    const auto after = place(providers, with_changes(shop_.model.graph, nodes, opset));
    for (const Cure* cure : after ? cures : std::vector<const Cure*>{}) probes_[cure->probe].trial = {before_, *after};
  }

  void find_best_opset(const std::vector<const Cure*>& cures, const AskAlone& is_taken) {
    const auto rank = [](const CpuTally& tally) {
      return std::tuple(tally.has_all, tally.computing, tally.copies, tally.nodes);
    };
    LoneNode any = cures[0]->taken;
    any.opset = probes_[cures[0]->probe].opset;
    std::optional<CpuTally> best;
    for (const NodeVariant& variant : at_other_opsets(any)) {
      if (time_.milliseconds() > kTrialMilliseconds) return;
      std::vector<const Cure*> taken;
      for (const Cure* cure : cures) {
        LoneNode node = cure->taken;
        node.opset = variant.node.opset;
        if (is_taken(node)) taken.push_back(cure);
      }
      const auto after =
          taken.empty() ? std::nullopt : place(shop_.active(), with_changes(shop_.model.graph, {}, variant.node.opset));
      if (!after || (best && rank(*after) >= rank(*best))) continue;
      best = after;
      for (const Cure* cure : cures) {
        Probe& probe = probes_[cure->probe];
        probe.trial.reset();
        if (has(taken, cure))
          std::tie(probe.change_text, probe.trial) = std::pair(variant.text, ChangeTrial{before_, *after});
      }
      const auto was_there = [&](const std::string& op) { return has(before_.operators, op); };
      if (taken.size() == cures.size() && std::ranges::all_of(after->operators, was_there)) return;
    }
  }

 private:
  /// Nothing if the model does not load so, or the time is up.
  std::optional<CpuTally> place(std::vector<ProviderChoice> providers, const std::string& model) {
    if (time_.milliseconds() > kTrialMilliseconds) return std::nullopt;
    channel::send_step(Step::Probing);
    SessionPlan plan = shop_.skeleton(std::move(providers), model);
    plan.verbose = true;
    const Created created = shop_.create(plan);
    const PlacementLog log = read_placement_log(created.log);
    return created.session && log.complete ? std::optional(tally_of(log)) : std::nullopt;
  }

  Workshop& shop_;
  std::vector<Probe>& probes_;
  CpuTally before_;
  Stopwatch time_;
};

}  // namespace

void try_on_whole_model(Workshop& shop, Survey& survey, const std::vector<Cure>& cures, const AskAlone& is_taken) {
  const PlacedGraph& graph = survey.joined.placed;
  // A compiling provider would build the whole model again for each trial.
  if (shop.format != ModelFormat::Onnx || !survey.log.complete || !needs_a_cure(graph) ||
      std::ranges::any_of(shop.active(), compiles, &ProviderChoice::id))
    return;
  std::vector<const Cure*> opsets;
  std::vector<std::vector<const Cure*>> alike;
  for (const Cure& cure : cures) {
    const Probe& probe = graph.probes[cure.probe];
    const auto group = std::ranges::find(alike, probe.change_text, [&](const std::vector<const Cure*>& others) {
      return graph.probes[others[0]->probe].change_text;
    });
    (probe.change == Reason::Opset ? opsets : group != alike.end() ? *group : alike.emplace_back()).push_back(&cure);
  }
  ChangeTrials trials(shop, survey);
  if (!opsets.empty()) trials.find_best_opset(opsets, is_taken);
  for (const auto& group : alike) {
    channel::send(graph.probes);
    trials.try_together(group);
  }
  channel::send(graph.probes);
}

}  // namespace whereran
