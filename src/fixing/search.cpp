#include "fixing/search.hpp"

#include "model/editable/reading.hpp"
#include "model/editable/writing.hpp"
#include "rewrite/apply.hpp"
#include "rewrite/declared_shapes.hpp"
#include "rewrite/functions.hpp"
#include "rewrite/opsets.hpp"

namespace whereran::fixing {
namespace {

/// Each round starts from what the last one left on the CPU.
constexpr int kMostRounds = 4;
/// In one round: the plans that are placed, and how often a failed test leads to new ones.
constexpr size_t kMostPlans = 3;
constexpr int kMostReplans = 8;

std::set<size_t> less(std::set<size_t> all, const std::set<size_t>& some) {
  std::erase_if(all, [&](size_t id) { return some.contains(id); });
  return all;
}

/// By rule, the rewrites that may not pay: the provider refuses a node of theirs, or one of their tensors is copied.
std::map<std::string, std::set<size_t>> doubtful_rewrites(const Candidate& candidate) {
  const auto copied = copied_tensors(candidate.placements);
  std::unordered_set<std::string> casts;
  rewrite::for_each_node(candidate.model.graph.nodes, [&](const rewrite::Node& node) {
    if (node.is("Cast")) casts.insert(node.name);
  });
  std::map<std::string, std::set<size_t>> groups;
  for (const size_t id : candidate.chosen) {
    const rewrite::NodePlan& own = candidate.plan.nodes.at(id);
    const auto is_copied = [&](const rewrite::Node& node) {
      const auto is_listed = [&](const std::string& name) { return copied.contains(name); };
      return std::ranges::any_of(node.inputs, is_listed) || std::ranges::any_of(node.outputs, is_listed);
    };
    const bool has_leftovers =
        std::ranges::any_of(own.rewritten->leftovers, [&](const auto& name) { return casts.contains(name); });
    if (own.converted && (has_leftovers || std::ranges::any_of(own.rewritten->nodes, is_copied)))
      groups[fmt("{}{}", has_leftovers ? "" : "~", own.rewritten->rule->name)].insert(id);
  }
  return groups;
}

}  // namespace

bool Candidate::is_exact() const {
  return std::ranges::none_of(chosen, [&](size_t id) { return plan.nodes.at(id).rewritten->inexact != nullptr; });
}

std::map<std::string, std::set<size_t>> Candidate::by_rule() const {
  std::map<std::string, std::set<size_t>> groups;
  for (const size_t id : chosen) groups[std::string(plan.nodes.at(id).rewritten->rule->name)].insert(id);
  return groups;
}

RewriteSearch::RewriteSearch(const std::string& path, Placements before, std::list<RuntimeWorker>& workers,
                             ModelFiles& files, std::function<void(const std::string&)> on_status)
    : workers_(workers),
      files_(files),
      on_status_(std::move(on_status)),
      before_(std::move(before)),
      original_(model::editable::read_model(path)),
      offers_(std::bind_front(&RewriteSearch::offer, this), original_) {
  inlined_ = rewrite::with_calls_inlined(original_, [](size_t) { return true; }, calls_);
  offers_ = {std::bind_front(&RewriteSearch::offer, this), inlined_};
  learn_types();
  prover_.emplace(analysis_.emplace(inlined_, inferred_), seen_, workers_, files_);
  add_targets(before_);
}

Taken RewriteSearch::offer(const std::string& model) {
  const protocol::Question question{.topic = protocol::Topic::Offer, .model = files_.add(model)};
  Taken least = Taken::Yes;
  for (RuntimeWorker& worker : workers_)
    least = std::min(least, worker.ask(question).value_or(protocol::Answer{}).taken);
  return least;
}

Taken RewriteSearch::taken_alone(const rewrite::Node& node) {
  return offers_.of(node, *analysis_->place_of(node.id).scope, inlined_.opset());
}

void RewriteSearch::learn_types() {
  on_status_("inferring types");
  const rewrite::Model bare = rewrite::without_declared_sizes(inlined_);
  const std::string saved = files_.fresh_path();
  workers_.front().ask({.topic = protocol::Topic::Infer, .model = files_.add(bare), .other = saved});
  const std::function<void(const rewrite::Graph&)> take = [&](const rewrite::Graph& graph) {
    for (const auto* list : {&graph.inputs, &graph.outputs, &graph.declared}) {
      for (const rewrite::Declaration& each : *list) inferred_.try_emplace(each.name, each);
    }
    for (const rewrite::Node& node : graph.nodes) {
      for (const rewrite::Attribute& attribute : node.attributes) std::ranges::for_each(attribute.graphs, take);
    }
  };
  if (const auto bytes = os::read_text(saved, SIZE_MAX)) take(model::editable::parse_model(*bytes).graph);
  for (const Edge& edge : before_[0].graph.edges) {
    rewrite::Declaration& known = inferred_[edge.name];
    if (known.type == Element::Unknown) known.type = edge.type;
    if (!edge.dims) continue;
    seen_[edge.name] = *edge.dims;
    // A run shows the rank, but not which sizes are fixed.
    if (!known.dims) known.dims = Dims(edge.dims->size(), -1);
  }
}

void RewriteSearch::target_dequantizers() {
  for (const auto& [node, scope] : analysis_->places()) {
    if (!node->is("DequantizeLinear") || node->inputs.empty() || scope->fact(node->inputs[0]).is_constant) continue;
    wishes_.targets.insert(node->id);
    wishes_.unwanted.insert(node->id);
  }
}

bool RewriteSearch::add_targets(const Placements& placements) {
  const size_t known = wishes_.targets.size() + wishes_.added.size() + wishes_.unwanted.size();
  for (const auto& [graph, cpu_work, score] : placements) {
    const Origins origins(*analysis_, graph);
    for (const size_t index : cpu_work) {
      const PlacedNode& placed = graph.nodes[index];
      const auto nodes = origins.of(placed);
      // While a dequantizer stays, ORT adds a quantizer after any Transpose or Reshape that follows it.
      if (placed.op == "QuantizeLinear") target_dequantizers();
      // What a rewrite has made is the concern of that rewrite.
      if (&placements != &before_ && !analysis_->has_name(placed.name) && placed.name.contains("/fix")) continue;
      for (const rewrite::Node* node : nodes) wishes_.targets.insert(node->id);
      if (!placed.domain.empty() || std::ranges::contains(nodes, placed.op, &rewrite::Node::op)) continue;
      rewrite::AddedNode added{{.op = placed.op, .outputs = {"result"}}};
      for (const size_t edge : placed.inputs)
        added.scope.own(added.node.inputs.emplace_back(std::to_string(added.node.inputs.size()))).fact.type =
            graph.edges[edge].type;
      if (added_kinds_.insert(rewrite::kind_of(added.node, added.scope, inlined_.opset())).second)
        wishes_.added.push_back(std::move(added));
    }
  }
  return wishes_.targets.size() + wishes_.added.size() + wishes_.unwanted.size() > known;
}

Placements RewriteSearch::ask_for_placements(const rewrite::Model& model) {
  const protocol::Question question{.topic = protocol::Topic::Place, .model = files_.add(model)};
  Placements placements;
  for (RuntimeWorker& worker : workers_) {
    auto answer = worker.ask(question);
    auto placed = answer && answer->graph ? judge_placement(std::move(*answer->graph), worker.checked()) : std::nullopt;
    if (placed) placements.push_back(std::move(*placed));
  }
  return placements;
}

std::optional<Candidate> RewriteSearch::place(const rewrite::Plan& plan, std::set<size_t> chosen) {
  std::set<size_t> changed_calls;
  for (const auto& [id, own] : plan.nodes) {
    if (own.rewritten && !own.converted) chosen.insert(id);
    if (calls_.contains(id) && rewrite::is_changed(plan, chosen, *analysis_->place_of(id).node))
      changed_calls.insert(calls_.at(id));
  }
  std::map<size_t, size_t> calls;
  rewrite::Model model =
      rewrite::apply_plan(rewrite::with_calls_inlined(
                              original_, [&](size_t call) { return changed_calls.contains(call); }, calls),
                          plan, chosen);
  rewrite::loosen_unproved_sizes(model.graph, *analysis_);
  if (chosen.empty() && plan.opset == original_.opset()) return Candidate{plan, {}, std::move(model), before_};
  const size_t digest = std::hash<std::string>()(model::editable::with_weights_in_place(model));
  Candidate candidate{plan, std::move(chosen), std::move(model), {}, digest};
  const auto [known, added] = placed_.try_emplace(digest);
  if (added) {
    on_status_(fmt("placing candidate {}", placed_.size()));
    const bool is_favourite = place_favourite_ && placed_.size() == 1 && plan.refused == 0;
    known->second = is_favourite ? place_favourite_(candidate) : ask_for_placements(candidate.model);
  }
  if (known->second.size() < workers_.size()) return std::nullopt;
  candidate.placements = known->second;
  return candidate;
}

std::optional<Candidate> RewriteSearch::choose(const rewrite::Plan& plan) {
  std::set<size_t> all;
  for (const auto& [id, own] : plan.nodes) {
    if (own.rewritten) all.insert(id);
  }
  std::optional<Candidate> best = place(plan, all);
  if (best && score_of(best->placements).nodes == 0) return best;
  if (best) {
    for (const auto& [rule, ids] : doubtful_rewrites(*best)) {
      auto fewer = place(plan, less(best->chosen, ids));
      if (fewer && !is_better(best->placements, fewer->placements)) best = std::move(fewer);
    }
  }
  if (!best || !is_better(best->placements, before_)) {
    // Together they are no better, so each rule has to show its own worth.
    best = place(plan, {});
    for (auto [rule, ids] : Candidate{plan, all}.by_rule()) {
      if (best) ids.insert(best->chosen.begin(), best->chosen.end());
      auto more = place(plan, ids);
      if (more && is_better(more->placements, best ? best->placements : before_)) best = std::move(more);
    }
  }
  for (const size_t id : less(all, best ? best->chosen : std::set<size_t>{}))
    setbacks_.try_emplace(
        id, fmt("{} leaves the model no better, once the copies are counted", plan.nodes.at(id).rewritten->rule->name));
  return best;
}

bool RewriteSearch::passes_tests(const rewrite::Plan& plan) {
  on_status_("testing each rewrite alone");
  std::set<size_t> ids;
  for (const auto& [id, own] : plan.nodes) {
    const auto& [node, scope] = analysis_->place_of(id);
    // A node that only changes its version may get a kernel that it has never had.
    const bool is_moved = own.converted && own.taken >= Taken::Mostly && plan.opset != inlined_.opset() &&
                          wishes_.targets.contains(id) && taken_alone(*node) != Taken::Yes && !op::is_random(node->op);
    if (own.rewritten || is_moved) ids.insert(id);
  }
  const auto faults = prover_->faults(plan, ids);
  for (const auto& [id, fault] : faults) {
    const auto& rewritten = plan.nodes.at(id).rewritten;
    const std::string rule = rewritten ? std::string(rewritten->rule->name)
                                       : rewrite::version_ban(*analysis_->place_of(id).node, plan.opset);
    wishes_.banned.emplace(id, rule);
    setbacks_.try_emplace(
        id, fmt("{} did not pass its test: {}", rewritten ? rule : fmt("at opset {}", plan.opset), fault));
  }
  return faults.empty();
}

std::optional<Candidate> RewriteSearch::improve_on(const Placements& known) {
  std::set<int64_t> tried = bad_opsets_;
  for (int replans = 0; replans < kMostReplans && tried.size() < bad_opsets_.size() + kMostPlans;) {
    on_status_("asking the provider about other forms");
    std::vector<rewrite::Plan> plans = rewrite::make_plans(*analysis_, wishes_, offers_);
    const auto own = std::ranges::find(plans, inlined_.opset(), &rewrite::Plan::opset);
    const uint64_t at_own_opset = own != plans.end() ? own->refused : UINT64_MAX;
    // Another opset is only worth a session if it promises more, or the model's own has failed to deliver.
    std::erase_if(plans, [&](const rewrite::Plan& plan) {
      return tried.contains(plan.opset) || plan.refused > at_own_opset ||
             (plan.refused == at_own_opset && plan.added == 0 && plan.opset != inlined_.opset() && at_own_opset > 0);
    });
    if (plans.empty()) break;
    if (!passes_tests(plans[0])) {
      ++replans;
      continue;
    }
    tried.insert(plans[0].opset);
    if (auto found = choose(plans[0]); found && is_better(found->placements, known)) return found;
    if (plans[0].opset == inlined_.opset()) break;
  }
  return std::nullopt;
}

std::optional<Candidate> RewriteSearch::best(bool allows_inexact) {
  wishes_.allows_inexact = allows_inexact;
  std::optional<Candidate> found;
  for (int round = 0; round < kMostRounds; ++round) {
    auto next = improve_on(found ? found->placements : before_);
    if (!next) break;
    found = std::move(next);
    if (!add_targets(found->placements)) break;
  }
  return found;
}

std::optional<Candidate> RewriteSearch::preview_inexact() {
  const auto earlier = setbacks_;
  std::optional<Candidate> found = best(true);
  setbacks_ = earlier;
  return found;
}

std::optional<Candidate> RewriteSearch::without(const Candidate& candidate, const std::set<size_t>& ids) {
  auto fewer = place(candidate.plan, less(candidate.chosen, ids));
  return fewer && fewer->chosen != candidate.chosen && is_better(fewer->placements, before_) ? fewer : std::nullopt;
}

void RewriteSearch::rule_out(const Candidate& candidate, const std::set<size_t>& ids, const std::string& why) {
  for (const size_t id : ids) {
    const std::string rule(candidate.plan.nodes.at(id).rewritten->rule->name);
    wishes_.banned.emplace(id, rule);
    setbacks_[id] = fmt("{} {}", rule, why);
  }
}

}  // namespace whereran::fixing
