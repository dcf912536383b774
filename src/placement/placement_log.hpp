#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace whereran::placement {

/// What ORT's verbose log says about where a session's nodes went.
struct PlacementLog {
  struct Entry {
    std::string op;
    std::string name;
    std::string provider;
  };

  /// Takes one message. Those about other things are ignored.
  void read(std::string_view message);

  /// Whether it reached the placements at all. A minimal build logs none.
  bool complete = false;
  std::map<std::string, size_t> counts;
  /// Empty when one provider has every node, because ORT then gives only the count.
  std::vector<Entry> nodes;
  /// Nodes that a provider declined, and nodes that ORT kept on the CPU because their inputs are there.
  std::unordered_set<std::string> declined;
  std::unordered_set<std::string> forced;

 private:
  std::string provider_;
  size_t entries_due_ = 0;
};

}  // namespace whereran::placement
