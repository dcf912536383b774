#pragma once

#include <map>
#include <string>

#include "model/edit/lone_node.hpp"

namespace whereran::model::inline edit {

struct NodeChange {
  LoneNode before;
  LoneNode after;
  /// Of its first result, which is cast back to this if the node's types change.
  Element result = Element::Unknown;
};

/// The model of a skeleton's graph as it would be exported with these nodes changed, which are given by name.
/// Casts convert to and from each type that changes. It is for asking a provider, and may not be valid.
std::string with_changes(const Graph& graph, const std::map<std::string, NodeChange>& nodes);

}  // namespace whereran::model::inline edit
