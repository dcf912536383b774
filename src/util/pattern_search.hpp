#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace whereran::inline util {

/// Finds many fixed strings in one pass. It samples 4 bytes at steps so short that no pattern lies between two samples.
class PatternSearch {
 public:
  /// Each has at least 4 bytes, and outlives this. The shortest sets the step.
  explicit PatternSearch(std::vector<std::string_view> patterns);

  /// Reports each pattern's index and offset, by rising offset.
  void scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const;

 private:
  struct Sample {
    uint32_t bytes;
    /// Where in which pattern they are.
    size_t offset;
    size_t pattern;
  };

  std::vector<std::string_view> patterns_;
  size_t step_;
  /// By the hash of their bytes, and then by falling offset.
  std::vector<Sample> samples_;
  /// By the hash of a sample's bytes: 1 more than the place of the first with that hash, or 0.
  std::vector<uint16_t> firsts_;
};

}  // namespace whereran::inline util
