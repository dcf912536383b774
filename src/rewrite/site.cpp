#include "rewrite/site.hpp"

#include <ranges>

#include "rewrite/functions.hpp"
#include "rewrite/opsets.hpp"
#include "util/units.hpp"

namespace whereran::rewrite {

Values Site::inputs() {
  Values all;
  for (size_t slot = 0; slot < node_.inputs.size(); ++slot) all.push_back(in(slot));
  return all;
}

const Attribute* Site::attribute(std::string_view name) const {
  if (const Attribute* given = node_.attribute(name)) return given;
  const Schema* schema = schema_at(node_, newest_opset());
  const Schema::Setting* setting = schema != nullptr ? schema->attribute(name) : nullptr;
  return setting != nullptr && setting->usual ? &*setting->usual : nullptr;
}

int64_t Site::integer(std::string_view name, int64_t otherwise) const {
  return attribute(name) != nullptr ? attribute(name)->integer : otherwise;
}

double Site::real(std::string_view name, double otherwise) const {
  return attribute(name) != nullptr ? attribute(name)->real : otherwise;
}

std::string Site::text(std::string_view name) const { return attribute(name) != nullptr ? attribute(name)->text : ""; }

Dims Site::integers(std::string_view name, const Dims& otherwise) const {
  const bool is_given = attribute(name) != nullptr && !attribute(name)->integers.empty();
  require(!is_given || otherwise.empty() || attribute(name)->integers.size() == otherwise.size());
  return is_given ? attribute(name)->integers : otherwise;
}

Value Site::constant(const Tensor& tensor) {
  const auto [known, added] =
      constants_.try_emplace(fmt("{}{}:{}", element_name(tensor.type), shape_text(tensor.dims), tensor.bytes));
  if (added) known->second = draft_.add_constant(nodes_, tensor);
  return {*this, known->second};
}

Values Site::add(std::string op, const Values& inputs, Attributes attributes, size_t outputs, std::string domain) {
  if (op == "CastLike") return {inputs.at(0).cast(inputs.at(1).type())};
  Node node{.op = std::move(op), .attributes = std::move(attributes), .domain = std::move(domain)};
  for (const Value& input : inputs) node.inputs.push_back(input.name());
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  if (node.is("Cast")) {
    const auto room = whole_numbers_of(element_from_number(node.integer("to", 0)));
    if (room && inputs[0].fact().whole && room->holds(*inputs[0].fact().whole)) node.lossless_from = inputs[0].type();
  }
  Values results;
  for (auto& name : draft_.add(nodes_, std::move(node), newest_opset(), outputs))
    results.emplace_back(*this, std::move(name));
  return results;
}

Values Site::again(const Values& inputs) {
  return add(node_.op, inputs, node_.attributes, node_.outputs.size(), node_.domain);
}

Values Site::expand(const Function& function) {
  std::map<std::string, Value> known;
  for (size_t slot = 0; slot < function.inputs.size(); ++slot) known[function.inputs[slot]] = in(slot);
  for (Node node : function.nodes) {
    require(!node.has_body());
    resolve_references(node, std::bind_front(&Site::attribute, this));
    for (auto& name : node.inputs) name = known[name].name();
    const Strings outputs = node.outputs;
    for (auto& name : node.outputs) name = draft_.fresh_name(node.op);
    const Strings fresh = node.outputs;
    const auto newest = at_opset(std::move(node), function.opsets.at(""), newest_opset(), draft_);
    require(newest.has_value());
    for (const Node& each : *newest) {
      Values inputs;
      for (const auto& name : each.inputs) inputs.push_back(known.contains(name) ? known[name] : Value(*this, name));
      const Values results = add(each.op, inputs, each.attributes, each.outputs.size());
      for (size_t slot = 0; slot < results.size(); ++slot) known[each.outputs[slot]] = results[slot];
    }
    for (size_t slot = 0; slot < outputs.size(); ++slot) known[outputs[slot]] = known[fresh[slot]];
  }
  Values results;
  for (const auto& name : function.outputs) results.push_back(known[name]);
  return results;
}

const Node& Site::maker(const Value& value, std::string_view op) const {
  const Scope::Entry* entry = draft_.scope().find(value.name());
  require(entry != nullptr && entry->producer != nullptr && entry->producer->is(op));
  return *entry->producer;
}

const Node* Site::only_reader(const std::string& tensor) const {
  const Scope::Entry* entry = draft_.scope().find(tensor);
  return entry != nullptr && !entry->is_output && entry->readers.size() == 1 && draft_.is_beside(*entry->readers[0])
             ? entry->readers[0]
             : nullptr;
}

void Site::replace_instead(const Node& later) { std::tie(outputs_, later_) = std::tie(later.outputs, later.id); }

Nodes Site::finish(const Values& results) {
  std::map<std::string, std::string> renamed;
  for (size_t slot = 0; slot < outputs_.size(); ++slot) {
    if (outputs_[slot].empty()) continue;
    require(slot < results.size() && results[slot]);
    Value own = result(slot).type == Element::Unknown || results[slot].type() == Element::Unknown
                    ? results[slot]
                    : results[slot].cast(result(slot).type);
    const bool is_new = std::ranges::any_of(nodes_, [&](const Node& node) { return has(node.outputs, own.name()); });
    if (!is_new || renamed.contains(own.name())) own = own.then("Identity");
    renamed[own.name()] = outputs_[slot];
  }
  std::unordered_set<std::string> needed(outputs_.begin(), outputs_.end());
  Nodes kept;
  for (Node& node : nodes_ | std::views::reverse) {
    for (Strings* names : {&node.inputs, &node.outputs}) {
      for (auto& name : *names) name = renamed.contains(name) ? renamed.at(name) : name;
    }
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); })) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace whereran::rewrite
