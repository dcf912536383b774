#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace whereran::inline util {

/// Finds many fixed strings in one pass, and skips most of the text (Wu and Manber's method).
class PatternSearch {
 public:
  /// Each has at least 4 bytes, and outlives this. The shortest sets how far the search can skip.
  explicit PatternSearch(std::vector<std::string_view> patterns);

  /// Reports each pattern's index and offset, by rising offset.
  void scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const;

 private:
  std::vector<std::string_view> patterns_;
  size_t window_;
  /// By the hash of a window's last 4 bytes: how far it can move, and the patterns that it may start where that is 0.
  std::vector<uint8_t> shifts_;
  std::vector<std::vector<size_t>> candidates_;
};

}  // namespace whereran::inline util
