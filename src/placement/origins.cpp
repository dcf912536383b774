#include "placement/origins.hpp"

namespace whereran::placement {

OriginFinder::OriginFinder(const model::Graph& model, const model::Graph& final_graph, const PlacementLog& log)
    : model_(model),
      final_(final_graph),
      log_(log),
      lineage_(model::trace_lineage(model)),
      final_lineage_(model::trace_lineage(final_graph)) {
  for (const model::Node& node : model.nodes) by_name_.try_emplace(node.name, &node);
}

const model::Node* OriginFinder::named(const std::string& name) const {
  return by_name_.contains(name) ? by_name_.at(name) : nullptr;
}

std::optional<model::LoneNode> OriginFinder::find(PlacedNode& placed, const model::Node* node) const {
  const model::Node* namesake = named(placed.name);
  const bool is_unchanged = namesake != nullptr && namesake->op == placed.op;
  if (!is_unchanged && node != nullptr && changes_layout_for_cpu(*node)) {
    placed.serves_cpu_nodes = true;
    return std::nullopt;
  }
  // ORT puts a node into the CPU's layout under a name that is made from its own.
  const model::Node* renamed = named(placed.name.substr(0, placed.name.rfind("_token_")));
  if (node != nullptr && renamed != nullptr && renamed->op == placed.op && renamed->domain != placed.domain)
    return from_model(*renamed, node);
  if (!is_unchanged && (placed.domain.starts_with("com.microsoft") || !log_.declined.contains(placed.name))) {
    const auto candidates = fused_into(placed, node);
    for (const model::Node* candidate : candidates) {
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
  model::LoneNode lone = model::cut_out(final_, *node);
  for (auto& input : lone.inputs) {
    // ORT saves no type for a tensor that its optimiser has made.
    if (input && input->type == Element::Unknown && input->other_type.empty())
      input->type = final_lineage_[final_.value_by_name.at(input->name)].type;
    if (input && input->name.starts_with(op::kCastPrefix)) {
      input->type = Element::Float16;
      input->constant = {};
    }
  }
  return lone;
}

bool OriginFinder::is_in_model(const model::LoneNode& node) const {
  const model::Node* found = named(node.name);
  return found != nullptr && found->op == node.op && found->inputs.size() == node.inputs.size();
}

Element OriginFinder::result_type(const std::string& node) const {
  const model::Node* found = named(node);
  if (found == nullptr || model_.output_of(*found, 0) == nullptr) return Element::Unknown;
  const size_t result = found->outputs[0];
  const model::Value* placed = final_.find_value(model_.values[result].name);
  return placed != nullptr && placed->type != Element::Unknown ? placed->type : lineage_[result].type;
}

/// The CPU runs quantized convolutions and pools with their channels last.
bool OriginFinder::changes_layout_for_cpu(const model::Node& node) const {
  if (node.op != "Transpose" || node.inputs.empty() || node.outputs.empty()) return false;
  std::vector<size_t> neighbours = final_.values[node.outputs[0]].consumers;
  neighbours.push_back(final_.values[node.inputs[0]].producer);
  return std::ranges::any_of(neighbours, [&](size_t index) {
    return index != model::kOmitted && final_.nodes[index].domain == "com.microsoft" &&
           (final_.nodes[index].integer("channels_last", 0) == 1 || final_.nodes[index].op == "NhwcMaxPool");
  });
}

/// The model's nodes between the fused node's inputs and its outputs, heaviest first.
std::vector<const model::Node*> OriginFinder::fused_into(const PlacedNode& placed, const model::Node* node) const {
  constexpr size_t kMostFusedNodes = 32;
  Strings pending;
  // A node in the CPU's blocked layout is named after the model's tensor that it makes.
  if (placed.name.ends_with("_nchwc")) pending.push_back(placed.name.substr(0, placed.name.rfind("_nchwc")));
  for (const size_t output : placed.outputs)
    pending.push_back(replace_all(final_.values[output].name, op::kCastPrefix, ""));
  const size_t own = pending.size();
  std::vector<const model::Node*> found;
  if (node == nullptr) {
    // Other fusions add to the name of one of their nodes.
    for (const auto& name : {replace_all(placed.name, "fused ", ""), placed.name.substr(0, placed.name.rfind('/'))}) {
      if (const model::Node* part = named(name)) add_unique(found, part);
    }
  }
  for (size_t at = 0; at < pending.size() && found.size() < kMostFusedNodes; ++at) {
    const model::Value* value = model_.find_value(pending[at]);
    if (value == nullptr || value->producer == model::kOmitted || (at >= own && survives(value->name))) continue;
    const model::Node& producer = model_.nodes[value->producer];
    if (has(found, &producer)) continue;
    found.push_back(&producer);
    // The blocked layout renames every tensor, so only the operator itself marks where such a node begins.
    if (placed.name.ends_with("_nchwc") && !is_one_of(producer.op, {"Add", "Relu", "BatchNormalization"})) break;
    for (const size_t input : producer.inputs) {
      if (input != model::kOmitted) pending.push_back(model_.values[input].name);
    }
  }
  std::ranges::stable_partition(
      found, [](const model::Node* part) { return contains_any(part->op, {"Conv", "MatMul", "Gemm"}); });
  return found;
}

bool OriginFinder::survives(const std::string& tensor) const {
  return final_.find_value(tensor) != nullptr || final_.find_value(std::string(op::kCastPrefix) + tensor) != nullptr;
}

model::LoneNode OriginFinder::from_model(const model::Node& origin, const model::Node* fused) const {
  model::LoneNode lone = model::cut_out(model_, origin);
  const model::Value* first = fused != nullptr ? final_.input_of(*fused, 0) : nullptr;
  for (size_t slot = 0; slot < lone.inputs.size(); ++slot) {
    std::optional<model::Value>& input = lone.inputs[slot];
    if (!input || input->type != Element::Unknown || !input->other_type.empty()) continue;
    const model::Value* known = final_.find_value(input->name);
    if (known != nullptr && known->type != Element::Unknown) {
      input->type = known->type;
      input->dims = known->dims;
    } else if (const Element traced = lineage_[origin.inputs[slot]].type; traced != Element::Unknown) {
      input->type = traced;
    } else if (survives(input->name) || (first != nullptr && first->name.starts_with(op::kCastPrefix))) {
      input->type = Element::Float16;
    } else {
      input->type = first != nullptr ? first->type : Element::Float32;
    }
  }
  return lone;
}

}  // namespace whereran::placement
