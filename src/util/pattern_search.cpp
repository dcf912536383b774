#include "util/pattern_search.hpp"

#include <algorithm>
#include <cstring>

namespace whereran::inline util {
namespace {

constexpr size_t kBlock = 4;
constexpr unsigned kHashBits = 14;

size_t hash_at(const char* bytes) {
  uint32_t block = 0;
  std::memcpy(&block, bytes, kBlock);
  return (block * 0x9E3779B1U) >> (32 - kHashBits);
}

}  // namespace

PatternSearch::PatternSearch(std::vector<std::string_view> patterns)
    : patterns_(std::move(patterns)),
      window_(std::min<size_t>(std::ranges::min(patterns_, {}, &std::string_view::size).size(), UINT8_MAX)),
      shifts_(size_t{1} << kHashBits, static_cast<uint8_t>(window_ - kBlock + 1)),
      candidates_(shifts_.size()) {
  for (size_t index = 0; index < patterns_.size(); ++index) {
    for (size_t at = 0; at + kBlock <= window_; ++at) {
      uint8_t& shift = shifts_[hash_at(&patterns_[index][at])];
      shift = std::min(shift, static_cast<uint8_t>(window_ - kBlock - at));
    }
    candidates_[hash_at(&patterns_[index][window_ - kBlock])].push_back(index);
  }
}

void PatternSearch::scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const {
  for (size_t start = 0; start + window_ <= text.size();) {
    const size_t hash = hash_at(&text[start + window_ - kBlock]);
    if (shifts_[hash] == 0) {
      for (const size_t index : candidates_[hash]) {
        if (text.substr(start).starts_with(patterns_[index])) found(index, start);
      }
    }
    start += std::max<size_t>(shifts_[hash], 1);
  }
}

}  // namespace whereran::inline util
