#include "worker/steps/probes.hpp"

#include "model/edit/node_variants.hpp"
#include "placement/origins.hpp"
#include "protocol/channel.hpp"
#include "rewrite/advice.hpp"
#include "worker/steps/change_trials.hpp"

namespace whereran::worker::inline steps {
namespace {

constexpr double kBudgetMilliseconds = 20'000;

Taken offer_to(const TestedModel& tested, const std::vector<ProviderChoice>& providers, const std::string& model) {
  protocol::channel::send_step(Step::Probing);
  const Created created = tested.create({.bytes = model,
                                         .providers = providers,
                                         .custom_op_libraries = tested.spec().custom_op_libraries,
                                         .optimisation = ORT_DISABLE_ALL,
                                         .threads = 1,
                                         .verbose = true});
  if (!created.session)
    return classify_message(created.session.error().message) == Fault::NoKernel ? Taken::No : Taken::Invalid;
  const placement::PlacementLog log = read_placement_log(created.log);
  const auto own = std::ranges::find(log.nodes, model::kLoneNodeName, &placement::PlacementLog::Entry::name);
  if (own != log.nodes.end()) return own->provider != kCpu ? Taken::Yes : Taken::No;
  // It was expanded from a function, compiled or renamed. Shape work may then stay behind.
  const auto is_work_on_cpu = [](const auto& entry) { return entry.provider == kCpu && !op::is_bookkeeping(entry.op); };
  if (log.counts.empty()) return Taken::Invalid;
  if (!log.counts.contains(std::string(kCpu))) return Taken::Yes;
  return log.counts.size() > 1 && std::ranges::none_of(log.nodes, is_work_on_cpu) ? Taken::Mostly : Taken::No;
}

/// Nothing if the node is not valid as it stands.
std::optional<bool> is_taken(const TestedModel& tested, const std::vector<ProviderChoice>& providers,
                             const model::LoneNode& node) {
  const auto model = node.written_for ? rewrite::moved_to_opset(node.model(), node.opset) : node.model();
  const Taken taken = model ? offer_to(tested, providers, *model) : Taken::Invalid;
  return taken == Taken::Invalid ? std::nullopt : std::optional(taken != Taken::No);
}

/// A compiling provider builds an engine for each question, so it is asked only if there is no other, and without
/// the options that would make it write to the user's caches.
std::vector<ProviderChoice> providers_to_ask(const TestedModel& tested) {
  std::vector<ProviderChoice> providers = tested.accelerators();
  for (const auto unfit : {runs_on_cpu, compiles}) {
    const auto is_unfit = [&](const ProviderChoice& provider) { return unfit(provider.id); };
    if (!std::ranges::all_of(providers, is_unfit)) std::erase_if(providers, is_unfit);
  }
  for (ProviderChoice& provider : providers) {
    std::erase_if(provider.options, [](const auto& option) {
      return contains_any(option.first, {"cache", "dump", "profile_", "_save_", "_load_", "reshape_input"}) ||
             is_graph_capture_key(option.first);
    });
  }
  return providers;
}

/// The option that, set to 1, has the node taken unchanged, if there is one.
std::optional<std::string> curing_option(const TestedModel& tested, std::vector<ProviderChoice> providers,
                                         const model::LoneNode& node) {
  const std::string key(providers[0].descriptor().keys.int64);
  const bool may_use_int64 = node.op == "Cast" || std::ranges::any_of(node.inputs, [](const auto& input) {
                               return input && input->type == Element::Int64;
                             });
  if (key.empty() || !may_use_int64 || !providers[0].options.try_emplace(key, "1").second) return std::nullopt;
  return is_taken(tested, providers, node) == true ? std::optional(key) : std::nullopt;
}

/// Returns the change with which the node was taken, if there is one.
std::optional<Cure> ask(const TestedModel& tested, const std::vector<ProviderChoice>& providers,
                        const model::LoneNode& node, const os::Stopwatch& time, Probe& probe) {
  const auto as_it_is = is_taken(tested, providers, node);
  std::optional<Cure> cure;
  if (const auto option = as_it_is == false ? curing_option(tested, providers, node) : std::nullopt) {
    probe.change = {Reason::Dtype, {WithOption{*option, "1"}}};
    cure.emplace();
  }
  for (const model::NodeVariant& variant :
       as_it_is == false && !cure ? model::variants_of(node) : std::vector<model::NodeVariant>{}) {
    if (time.milliseconds() > kBudgetMilliseconds) return std::nullopt;
    const auto taken = is_taken(tested, providers, variant.node);
    if (taken) ++probe.variants_tried;
    if (taken != true) continue;
    probe.change = variant.change;
    cure = {.taken = variant.node};
    break;
  }
  probe.taken_as_it_is = as_it_is;
  const bool needs_rewrite =
      as_it_is == false && (!probe.change || probe.change->reason != Reason::Opset) && !compiles(providers[0].id);
  // Small bookkeeping is harmless, and a change of type costs it more copies than it saves.
  const bool is_on_indices = op::is_bookkeeping(node.op) && !node.inputs.empty() && node.inputs[0] &&
                             node.inputs[0]->type == Element::Int64 && node.op != "ConstantOfShape";
  if (needs_rewrite && !is_on_indices && tested.format() == model::ModelFormat::Onnx)
    probe.rewrite = rewrite::cure_of(node.model(), std::bind_front(offer_to, tested, providers));
  return cure;
}

/// Gives each node of the kind the change that the first was taken with.
void change_alike(const placement::OriginFinder& origins, const std::vector<model::LoneNode>& nodes, Cure& cure) {
  const std::string kind = cure.taken.kind();
  for (const model::LoneNode& node : nodes) {
    for (model::NodeVariant& variant : model::variants_of(node)) {
      if (variant.node.opset != cure.taken.opset || variant.node.kind() != kind) continue;
      cure.nodes[node.name] = {node, std::move(variant.node), origins.result_type(node.name)};
      break;
    }
  }
}

}  // namespace

Taken offer(const TestedModel& tested, const std::string& model) {
  return offer_to(tested, providers_to_ask(tested), model);
}

Survey probe_cpu_nodes(const TestedModel& tested, Survey survey, const std::vector<model::Tensor>& outputs) {
  const auto providers = providers_to_ask(tested);
  if (providers.empty() || tested.active()[0].id == kCpu) return survey;
  Strings ids;
  for (const ProviderChoice& provider : providers) ids.push_back(provider.id);

  placement::Joined& joined = survey.joined;
  const placement::OriginFinder origins(tested.graph(), joined.graph, survey.log);
  const std::string cpu_nodes_key(providers[0].descriptor().keys.cpu_nodes);
  // By kind.
  std::vector<std::vector<model::LoneNode>> subjects;
  std::vector<bool> are_listed;
  std::unordered_map<std::string, size_t> kinds;
  for (size_t i = 0; i < joined.placed.nodes.size(); ++i) {
    PlacedNode& placed = joined.placed.nodes[i];
    if (!runs_on_cpu(placed.provider) || has(ids, placed.provider) || placed.forced_to_cpu || placed.serves_cpu_nodes)
      continue;
    const bool has_edges = !placed.outputs.empty() && !placed.is_partition;
    const auto lone = origins.find(placed, has_edges ? &joined.graph.nodes[joined.parts[i][0]] : nullptr);
    if (!lone || placed.forced_to_cpu) continue;
    const bool is_listed = has(split(option_value(providers[0].options, cpu_nodes_key), '\n'), placed.name);
    const auto [kind, added] = kinds.try_emplace(lone->kind() + (is_listed ? " listed" : ""), subjects.size());
    placed.probe = kind->second;
    (added ? subjects.emplace_back() : subjects[kind->second]).push_back(*lone);
    if (added) are_listed.push_back(is_listed);
    if (added) joined.placed.probes.push_back({.provider = join(ids, " or "), .op = lone->op, .opset = lone->opset});
    if (origins.is_in_model(*lone))
      joined.placed.probes[kind->second].nodes.push_back(tested.names().original_name(lone->name));
  }
  if (subjects.empty()) return survey;
  publish(tested, joined.placed);

  const os::Stopwatch time;
  std::vector<Cure> cures;
  // Bookkeeping is mostly harmless, so it gets what is left of the time.
  for (const bool bookkeeping : {false, true}) {
    for (size_t i = 0; i < subjects.size() && time.milliseconds() <= kBudgetMilliseconds; ++i) {
      if (op::is_bookkeeping(subjects[i][0].op) != bookkeeping) continue;
      Probe& probe = joined.placed.probes[i];
      std::optional<Cure> cure = ask(tested, providers, subjects[i][0], time, probe);
      if (are_listed[i] && probe.taken_as_it_is == true) {
        probe.change = {Reason::Attribute, {WithOption{cpu_nodes_key, ""}}};
        cure.emplace();
      }
      protocol::channel::send(joined.placed.probes);
      if (!cure) continue;
      cure->probe = i;
      if (probe.change->as<WithOption>() == nullptr && probe.change->reason != Reason::Opset)
        change_alike(origins, subjects[i], *cure);
      std::erase_if(cure->nodes, [&](const auto& entry) { return !origins.is_in_model(entry.second.before); });
      cures.push_back(std::move(*cure));
    }
  }
  if (time.milliseconds() > kBudgetMilliseconds) {
    survey.gaps.push_back(fmt("asking the provider about CPU nodes stopped after {} s, so some reasons are unknown",
                              kBudgetMilliseconds / 1000));
  }
  try_on_whole_model(tested, survey, cures, outputs,
                     [&](const model::LoneNode& node) { return is_taken(tested, providers, node) == true; });
  return survey;
}

}  // namespace whereran::worker::inline steps
