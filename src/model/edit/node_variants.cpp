#include "model/edit/node_variants.hpp"

namespace whereran::model::inline edit {
namespace {

using Variants = std::vector<NodeVariant>;

/// ORT supports no opset below 7. One that is too new for the runtime is refused as invalid, which costs nothing.
constexpr int64_t kOldestOpset = 7;
constexpr int64_t kOpsetsAhead = 20;
constexpr int64_t kNewestOpset = 30;
constexpr size_t kMostInputsDropped = 8;

bool names_a_type(const LoneNode& node, const LoneNode::Setting& attribute) {
  return is_one_of(attribute.name, {"to", "dtype", "output_dtype"}) ||
         (node.op == "ConstantOfShape" && attribute.name == "value");
}

/// `first_only` leaves the other inputs of that type alone: they may be indices, which cannot change.
LoneNode retyped(LoneNode node, Element from, Element to, bool first_only) {
  for (auto& input : node.inputs) {
    if (!input || input->type != from) continue;
    input->type = to;
    input->constant = {};
    if (first_only) break;
  }
  return node;
}

Variants with_other_types(const LoneNode& node) {
  std::vector<Element> types;
  for (const auto& input : node.inputs) {
    if (input && input->other_type.empty()) add_unique(types, input->type);
  }
  Variants variants;
  for (const Element to :
       {Element::Float32, Element::Float16, Element::Int32, Element::Int64, Element::Uint8, Element::Int8}) {
    for (const Element from : types) {
      if (from == to || (element_bits(to) == 8 && element_bits(from) != 8)) continue;
      const ProbeChange change{Reason::Dtype, {WithType{from, to}}};
      variants.push_back({change, retyped(node, from, to, false)});
      const auto same =
          std::ranges::count_if(node.inputs, [&](const auto& input) { return input && input->type == from; });
      if (same > 1) variants.push_back({change, retyped(node, from, to, true)});
    }
  }
  // Integers that stay integers keep their exact values.
  std::ranges::stable_partition(variants, [](const NodeVariant& variant) {
    const WithType& edit = *variant.change.as<WithType>();
    return edit.from == Element::Int64 && edit.to == Element::Int32;
  });
  for (size_t i = 0; i < node.attributes.size(); ++i) {
    const LoneNode::Setting& attribute = node.attributes[i];
    if (!names_a_type(node, attribute) || attribute.integer == static_cast<int64_t>(Element::Float32)) continue;
    LoneNode changed = node;
    if (attribute.integer) {
      changed.attributes[i] = integer_setting(attribute.name, static_cast<int64_t>(Element::Float32));
    } else {
      changed.attributes.erase(changed.attributes.begin() + static_cast<ptrdiff_t>(i));
    }
    variants.push_back({{Reason::Dtype, {WithResultType{}}}, changed});
    if (types.empty() || types[0] == Element::Float32 || !attribute.integer) continue;
    variants.push_back({{Reason::Dtype, {WithType{types[0], Element::Float32}, WithResultType{}}},
                        retyped(changed, types[0], Element::Float32, false)});
  }
  return variants;
}

Variants with_other_attributes(const LoneNode& node) {
  Variants variants;
  const auto without = [&](const Strings& names) {
    variants.push_back({{Reason::Attribute, {WithoutAttributes{names}}}, node});
    std::erase_if(variants.back().node.attributes, [&](const auto& attribute) { return has(names, attribute.name); });
  };
  Strings optional;
  for (size_t i = 0; i < node.attributes.size(); ++i) {
    const LoneNode::Setting& attribute = node.attributes[i];
    if (names_a_type(node, attribute)) continue;
    without({attribute.name});
    if (!is_one_of(attribute.name, {"hidden_size", "kernel_shape", "num_heads", "kv_num_heads", "direction"})) {
      optional.push_back(attribute.name);
    }
    const int64_t flag = attribute.integer.value_or(-1);
    if (flag != 0 && flag != 1) continue;
    variants.push_back({{Reason::Attribute, {WithAttribute{attribute.name, 1 - flag}}}, node});
    variants.back().node.attributes[i] = integer_setting(attribute.name, 1 - flag);
  }
  for (size_t from_end = 1; from_end < node.inputs.size() && from_end <= kMostInputsDropped; ++from_end) {
    const size_t slot = node.inputs.size() - from_end;
    if (!node.inputs[slot]) continue;
    variants.push_back({{Reason::Attribute, {WithoutInput{node.inputs[slot]->name}}}, node});
    auto& inputs = variants.back().node.inputs;
    inputs[slot].reset();
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  }
  if (node.outputs.size() > 1) {
    variants.push_back({{Reason::Attribute, {WithOutputs{1}}}, node});
    variants.back().node.outputs = {true};
  }
  if (optional.size() > 1) without(optional);
  return variants;
}

}  // namespace

std::vector<NodeVariant> at_other_opsets(const LoneNode& node) {
  Variants variants;
  if (!node.domain.empty()) return variants;
  for (int64_t distance = 1; distance <= kOpsetsAhead; ++distance) {
    for (const int64_t opset : {node.opset - distance, node.opset + distance}) {
      if (opset < kOldestOpset || opset > std::max(kNewestOpset, node.opset)) continue;
      variants.push_back({{Reason::Opset, {AtOpset{opset}}}, node});
      variants.back().node.opset = opset;
      variants.back().node.written_for = node.written_for.value_or(node.opset);
    }
  }
  return variants;
}

std::vector<NodeVariant> variants_of(const LoneNode& node) {
  const Variants opsets = at_other_opsets(node);
  const Variants types = with_other_types(node);
  const Variants attributes = with_other_attributes(node);
  const bool is_float32 = !node.inputs.empty() && node.inputs[0] && node.inputs[0]->type == Element::Float32;

  // The smallest change to the model comes first. Every provider has float32, so there the type is the last suspect.
  Variants variants = attributes;
  for (const Variants* group : {is_float32 ? &opsets : &types, is_float32 ? &types : &opsets}) {
    variants.insert(variants.end(), group->begin(), group->end());
  }
  for (const NodeVariant& type : types) {
    const auto* edit = type.change.as<WithType>();
    if (is_float32 || edit == nullptr || edit->to != Element::Float32) continue;
    for (const NodeVariant& both : at_other_opsets(type.node)) {
      variants.emplace_back(type.change, both.node).change.edits.push_back(both.change.edits[0]);
    }
  }
  return variants;
}

}  // namespace whereran::model::inline edit
