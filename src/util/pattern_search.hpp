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

  /// Reports each pattern's index and offset, in no certain order.
  void scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const;

 private:
  struct Sample {
    /// Up to 8 bytes from there on, and which of them the pattern has.
    uint64_t bytes;
    uint64_t mask;
    /// Where in which pattern they are.
    uint32_t offset;
    uint32_t pattern;
    /// No later sample has its hash.
    bool is_last;
  };

  std::vector<std::string_view> patterns_;
  size_t step_;
  /// By the hash of their bytes.
  std::vector<Sample> samples_;
  /// By the hash of a sample's bytes: 1 more than the place of the first with that hash, or 0.
  std::vector<uint16_t> firsts_;
};

}  // namespace whereran::inline util
