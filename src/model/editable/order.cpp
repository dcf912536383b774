#include "model/editable/order.hpp"

#include <unordered_map>
#include <unordered_set>

namespace whereran::model::editable {
namespace {

std::vector<std::string_view> names_read_by(const Node& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    for (const Graph& body : attribute.graphs) {
      std::unordered_set<std::string_view> own;
      for (const Declaration& input : body.inputs) own.insert(input.name);
      for (const Weight& weight : body.weights) own.insert(weight.name);
      for (const Node& inner : body.nodes) own.insert(inner.outputs.begin(), inner.outputs.end());
      const auto is_outer = [&](std::string_view name) { return !own.contains(name); };
      for (const Node& inner : body.nodes) std::ranges::copy_if(names_read_by(inner), back_inserter(names), is_outer);
      for (const Declaration& output : body.outputs) {
        if (is_outer(output.name)) names.push_back(output.name);
      }
    }
  }
  return names;
}

}  // namespace

void sort_nodes(std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const auto& name : nodes[index].outputs) producers.try_emplace(name, index);
  }
  producers.erase("");
  std::vector<size_t> order;
  std::vector<bool> is_reached(nodes.size());
  // Each node that waits for its producers, with the names that have yet to be looked at.
  std::vector<std::pair<size_t, std::vector<std::string_view>>> waiting;
  const auto reach = [&](size_t index) {
    if (!is_reached[index]) waiting.emplace_back(index, names_read_by(nodes[index]));
    is_reached[index] = true;
  };
  for (size_t first = 0; first < nodes.size(); ++first) {
    for (reach(first); !waiting.empty();) {
      auto& [index, names] = waiting.back();
      if (names.empty()) {
        order.push_back(index);
        waiting.pop_back();
        continue;
      }
      const auto producer = producers.find(names.back());
      names.pop_back();
      if (producer != producers.end()) reach(producer->second);
    }
  }
  std::vector<Node> unsorted = std::exchange(nodes, {});
  nodes.reserve(order.size());
  for (const size_t index : order) nodes.push_back(std::move(unsorted[index]));
}

}  // namespace whereran::model::editable
