#include "util/pattern_search.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace whereran::inline util {
namespace {

constexpr size_t kBlock = 4;
constexpr unsigned kHashBits = 15;
constexpr size_t kLongestStep = 8;

uint32_t block_at(const char* bytes) {
  uint32_t block = 0;
  std::memcpy(&block, bytes, kBlock);
  return block;
}

size_t hash_of(uint32_t block) { return (block * 0x9E3779B1U) >> (32 - kHashBits); }

}  // namespace

PatternSearch::PatternSearch(std::vector<std::string_view> patterns)
    : patterns_(std::move(patterns)),
      step_(std::min(std::ranges::min(patterns_, {}, &std::string_view::size).size() - kBlock + 1, kLongestStep)),
      firsts_(size_t{1} << kHashBits) {
  if (patterns_.size() * step_ >= UINT16_MAX) throw std::length_error("too many patterns");
  for (size_t offset = step_; offset-- > 0;) {
    for (size_t index = 0; index < patterns_.size(); ++index)
      samples_.push_back({block_at(&patterns_[index][offset]), offset, index});
  }
  std::ranges::stable_sort(samples_, {}, [](const Sample& sample) { return hash_of(sample.bytes); });
  for (size_t place = samples_.size(); place > 0; --place)
    firsts_[hash_of(samples_[place - 1].bytes)] = static_cast<uint16_t>(place);
}

void PatternSearch::scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const {
  const uint16_t* firsts = firsts_.data();
  for (size_t at = 0, step = step_; at + kBlock <= text.size(); at += step) {
    const uint32_t block = block_at(&text[at]);
    const size_t hash = hash_of(block);
    if (firsts[hash] == 0) continue;
    for (size_t i = firsts[hash] - 1U; i < samples_.size() && hash_of(samples_[i].bytes) == hash; ++i) {
      const auto& [bytes, offset, index] = samples_[i];
      const std::string_view pattern = patterns_[index];
      const size_t last = at - offset + pattern.size() - 1;
      if (bytes == block && offset <= at && last < text.size() && text[last] == pattern.back() &&
          text.substr(at - offset).starts_with(pattern))
        found(index, at - offset);
    }
  }
}

}  // namespace whereran::inline util
