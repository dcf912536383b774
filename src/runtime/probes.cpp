#include "runtime/probes.hpp"

#include "catalog/messages.hpp"
#include "catalog/operators.hpp"
#include "catalog/providers.hpp"
#include "model/node_variants.hpp"
#include "runtime/channel.hpp"
#include "util/clock.hpp"

namespace whereran {
namespace {

constexpr double kBudgetMilliseconds = 20'000;
constexpr size_t kMostFusedNodes = 32;
/// WebGPU's option, with a name on each line.
constexpr const char* kForcedNames = "forceCpuNodeNames";

/// Finds the node that the provider was offered. After partitioning, ORT fuses and retypes what is left on the CPU.
class OriginFinder {
 public:
  OriginFinder(const Graph& model, const Survey& survey)
      : model_(model), final_(survey.joined.graph), log_(survey.log) {
    for (const Node& node : model.nodes) by_name_.try_emplace(node.name, &node);
  }

  /// `node` is null if the final graph's edges are not known.
  std::optional<LoneNode> find(PlacedNode& placed, const Node* node) const {
    const auto namesake = by_name_.find(placed.name);
    const bool is_unchanged = namesake != by_name_.end() && namesake->second->op == placed.op;
    if (!is_unchanged && (placed.domain.starts_with("com.microsoft") || !log_.declined.contains(placed.name))) {
      const auto candidates = fused_into(placed, node);
      for (const Node* candidate : candidates) {
        if (log_.declined.contains(candidate->name) &&
            (candidates.size() > 1 || placed.domain.starts_with("com.") || node == nullptr)) {
          return from_model(*candidate, node);
        }
      }
      if (!candidates.empty() && (node == nullptr || placed.domain.starts_with("com.microsoft"))) {
        placed.forced_to_cpu = log_.forced.contains(candidates[0]->name);
        return from_model(*candidates[0], node);
      }
    }
    if (node == nullptr) return std::nullopt;
    LoneNode lone = cut_out(final_, *node);
    for (auto& input : lone.inputs) {
      if (input && input->name.starts_with(op::kCastPrefix)) retype(*input, Element::Float16);
    }
    return lone;
  }

 private:
  static void retype(Value& value, Element type) {
    value.type = type;
    value.constant = {};
  }

  /// The model's nodes between the fused node's inputs and its outputs, heaviest first.
  [[nodiscard]] std::vector<const Node*> fused_into(const PlacedNode& placed, const Node* node) const {
    Strings pending;
    // A node in the CPU's blocked layout is named after the model's tensor that it makes.
    if (placed.name.ends_with("_nchwc")) pending.push_back(placed.name.substr(0, placed.name.rfind("_nchwc")));
    for (const size_t output : placed.outputs)
      pending.push_back(replace_all(final_.values[output].name, op::kCastPrefix, ""));
    const size_t own = pending.size();
    std::vector<const Node*> found;
    if (node == nullptr) {
      // Other fusions add to the name of one of their nodes.
      for (const auto& name : {replace_all(placed.name, "fused ", ""), placed.name.substr(0, placed.name.rfind('/'))}) {
        if (by_name_.contains(name)) add_unique(found, by_name_.at(name));
      }
    }
    for (size_t at = 0; at < pending.size() && found.size() < kMostFusedNodes; ++at) {
      const Value* value = model_.find_value(pending[at]);
      if (value == nullptr || value->producer == kOmitted || (at >= own && survives(value->name))) continue;
      const Node& producer = model_.nodes[value->producer];
      if (has(found, &producer)) continue;
      found.push_back(&producer);
      // The blocked layout renames every tensor, so only the operator itself marks where such a node begins.
      if (placed.name.ends_with("_nchwc") && !is_one_of(producer.op, {"Add", "Relu", "BatchNormalization"})) break;
      for (const size_t input : producer.inputs) {
        if (input != kOmitted) pending.push_back(model_.values[input].name);
      }
    }
    std::ranges::stable_partition(found,
                                  [](const Node* part) { return contains_any(part->op, {"Conv", "MatMul", "Gemm"}); });
    return found;
  }

  [[nodiscard]] bool survives(const std::string& tensor) const {
    return final_.find_value(tensor) != nullptr || final_.find_value(std::string(op::kCastPrefix) + tensor) != nullptr;
  }

  [[nodiscard]] LoneNode from_model(const Node& origin, const Node* fused) const {
    LoneNode lone = cut_out(model_, origin);
    const Value* first = fused != nullptr ? final_.input_of(*fused, 0) : nullptr;
    for (size_t slot = 0; slot < lone.inputs.size(); ++slot) {
      std::optional<Value>& input = lone.inputs[slot];
      if (!input || input->type != Element::Unknown || !input->other_type.empty()) continue;
      const Value* known = final_.find_value(input->name);
      if (known != nullptr && known->type != Element::Unknown) {
        input->type = known->type;
        input->dims = known->dims;
      } else if (survives(input->name) || (first != nullptr && first->name.starts_with(op::kCastPrefix))) {
        input->type = Element::Float16;
      } else {
        input->type = type_inside_fusion(*model_.input_of(origin, slot), first);
      }
    }
    return lone;
  }

  /// A model declares no types for the tensors that a fusion has swallowed.
  [[nodiscard]] Element type_inside_fusion(const Value& value, const Value* first_input) const {
    if (value.producer != kOmitted) {
      const Node& producer = model_.nodes[value.producer];
      const bool is_scale = producer.outputs.size() > 1 && producer.outputs[1] != kOmitted &&
                            &model_.values[producer.outputs[1]] == &value;
      if (producer.op == "DynamicQuantizeLinear" && !is_scale) return Element::Uint8;
      if (producer.op.ends_with("Integer")) return Element::Int32;
    }
    return first_input != nullptr ? first_input->type : Element::Float32;
  }

  const Graph& model_;
  const Graph& final_;
  const PlacementLog& log_;
  std::unordered_map<std::string, const Node*> by_name_;
};

/// Nothing if the node is not valid as it stands.
std::optional<bool> is_taken(Workshop& shop, const std::vector<ProviderChoice>& providers, const LoneNode& node) {
  channel::send_step(Step::Probing);
  const std::string model = node.model();
  const Created created = shop.create({.bytes = model,
                                       .providers = providers,
                                       .custom_op_libraries = shop.request.custom_op_libraries,
                                       .optimisation = ORT_DISABLE_ALL,
                                       .threads = 1,
                                       .verbose = true});
  if (!created.session) {
    return classify_message(created.session.error().message) == Fault::NoKernel ? std::optional(false) : std::nullopt;
  }
  const PlacementLog log = read_placement_log(created.log);
  const auto own = std::ranges::find(log.nodes, kLoneNodeName, &PlacementLog::Entry::name);
  if (own != log.nodes.end()) return own->provider != kCpu;
  // It was expanded from a function, compiled or renamed. Shape work may then stay behind.
  const auto is_work_on_cpu = [](const auto& entry) { return entry.provider == kCpu && !op::is_bookkeeping(entry.op); };
  if (log.counts.empty()) return std::nullopt;
  return (log.counts.size() > 1 || !log.counts.contains(std::string(kCpu))) &&
         std::ranges::none_of(log.nodes, is_work_on_cpu);
}

/// A compiling provider builds an engine for each question, so it is asked only if there is no other, and without
/// the options that would make it write to the user's caches.
std::vector<ProviderChoice> providers_to_ask(const Workshop& shop) {
  std::vector<ProviderChoice> providers = shop.accelerators();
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

/// The option with which the node is taken unchanged, if there is one.
std::optional<std::string> curing_option(Workshop& shop, std::vector<ProviderChoice> providers, const LoneNode& node) {
  const std::string key(int64_option(providers[0].id));
  const bool may_use_int64 = node.op == "Cast" || std::ranges::any_of(node.inputs, [](const auto& input) {
                               return input && input->type == Element::Int64;
                             });
  if (key.empty() || !may_use_int64 || !providers[0].options.try_emplace(key, "1").second) return std::nullopt;
  return is_taken(shop, providers, node) == true ? std::optional(key + "=1") : std::nullopt;
}

void ask(Workshop& shop, const std::vector<ProviderChoice>& providers, const LoneNode& node, const Stopwatch& time,
         Probe& probe) {
  const auto as_it_is = is_taken(shop, providers, node);
  if (const auto option = as_it_is == false ? curing_option(shop, providers, node) : std::nullopt) {
    probe.change = Reason::Dtype;
    probe.change_text = fmt("{}{}", kWithProviderOption, *option);
  }
  for (const NodeVariant& variant :
       as_it_is == false && !probe.change ? variants_of(node) : std::vector<NodeVariant>{}) {
    if (time.milliseconds() > kBudgetMilliseconds) return;
    const auto taken = is_taken(shop, providers, variant.node);
    if (taken) ++probe.variants_tried;
    if (taken != true) continue;
    probe.change = variant.change;
    probe.change_text = variant.text;
    break;
  }
  probe.taken_as_it_is = as_it_is;
}

}  // namespace

void probe_cpu_nodes(Workshop& shop, Survey& survey) {
  const auto providers = providers_to_ask(shop);
  if (providers.empty() || shop.active()[0].id == kCpu) return;
  Strings ids;
  for (const ProviderChoice& provider : providers) ids.push_back(provider.id);

  Joined& joined = survey.joined;
  const OriginFinder origins(shop.model.graph, survey);
  std::vector<LoneNode> subjects;
  std::vector<bool> are_listed;
  std::unordered_map<std::string, size_t> kinds;
  for (size_t i = 0; i < joined.placed.nodes.size(); ++i) {
    PlacedNode& placed = joined.placed.nodes[i];
    if (!runs_on_cpu(placed.provider) || has(ids, placed.provider) || placed.forced_to_cpu || placed.serves_cpu_nodes)
      continue;
    const bool has_edges = !placed.outputs.empty() && !placed.is_partition;
    const auto lone = origins.find(placed, has_edges ? &joined.graph.nodes[joined.parts[i][0]] : nullptr);
    if (!lone || placed.forced_to_cpu) continue;
    const Options& options = providers[0].options;
    const bool is_listed = options.contains(kForcedNames) && has(split(options.at(kForcedNames), '\n'), placed.name);
    const auto [kind, added] = kinds.try_emplace(lone->kind() + (is_listed ? " listed" : ""), subjects.size());
    placed.probe = kind->second;
    if (!added) continue;
    subjects.push_back(*lone);
    are_listed.push_back(is_listed);
    joined.placed.probes.push_back({.provider = join(ids, " or "), .op = lone->op, .opset = lone->opset});
  }
  if (subjects.empty()) return;
  publish(shop, joined.placed);

  const Stopwatch time;
  // Bookkeeping is mostly harmless, so it gets what is left of the time.
  for (const bool bookkeeping : {false, true}) {
    for (size_t i = 0; i < subjects.size() && time.milliseconds() <= kBudgetMilliseconds; ++i) {
      if (op::is_bookkeeping(subjects[i].op) != bookkeeping) continue;
      Probe& probe = joined.placed.probes[i];
      ask(shop, providers, subjects[i], time, probe);
      if (are_listed[i] && probe.taken_as_it_is == true) {
        probe.change = Reason::Attribute;
        probe.change_text = fmt("{}{} left out", kWithProviderOption, kForcedNames);
      }
      channel::send(joined.placed.probes);
    }
  }
  if (time.milliseconds() > kBudgetMilliseconds) {
    shop.gap(fmt("asking the provider about CPU nodes stopped after {} s, so some reasons are unknown",
                 kBudgetMilliseconds / 1000));
  }
}

}  // namespace whereran
