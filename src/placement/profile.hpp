#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "catalog/element_types.hpp"

namespace whereran::placement {

struct ProfiledNode {
  /// For a node with no name, ORT writes "<op>_<index>".
  std::string name;
  std::string op;
  std::string provider;
  bool is_unnamed = false;
  uint64_t calls = 0;
  double milliseconds = 0;
  /// Those that are tensors, in its last call.
  std::vector<std::pair<Element, Dims>> outputs;
};

/// The nodes of the last complete run in an ORT profile, in the order of their first calls. Nothing if no run is
/// complete, as when ORT reaches its limit of events. It holds one line in memory at a time.
std::optional<std::vector<ProfiledNode>> read_profile(std::istream& profile);

}  // namespace whereran::placement
