#include "util/pattern_search.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

namespace whereran::inline util {
namespace {

constexpr size_t kBlock = 4;
constexpr unsigned kHashBits = 15;
constexpr size_t kLongestStep = 8;

/// With zeros past the end.
uint64_t word_at(std::string_view text, size_t at) {
  uint64_t word = 0;
  if (at + sizeof(word) <= text.size()) {
    std::memcpy(&word, &text[at], sizeof(word));
  } else {
    std::memcpy(&word, &text[at], text.size() - at);
  }
  return word;
}

/// Of the word's first 4 bytes.
size_t hash_of(uint64_t word) { return (static_cast<uint32_t>(word) * 0x9E3779B1U) >> (32 - kHashBits); }

}  // namespace

PatternSearch::PatternSearch(std::vector<std::string_view> patterns)
    : patterns_(std::move(patterns)),
      step_(std::min(std::ranges::min(patterns_, {}, &std::string_view::size).size() - kBlock + 1, kLongestStep)),
      firsts_(size_t{1} << kHashBits) {
  if (patterns_.size() * step_ >= UINT16_MAX) throw std::length_error("too many patterns");
  // What many patterns share is likely to be common in the text too, so each is sampled where it is rarest.
  std::vector<uint32_t> uses(firsts_.size());
  for (const std::string_view pattern : patterns_) {
    for (size_t at = 0; at + kBlock <= pattern.size(); ++at) ++uses[hash_of(word_at(pattern, at))];
  }
  for (uint32_t index = 0; index < patterns_.size(); ++index) {
    const std::string_view pattern = patterns_[index];
    std::pair<uint32_t, uint32_t> rarest{UINT32_MAX, 0};
    for (uint32_t first = 0; first + step_ + kBlock - 1 <= pattern.size(); ++first) {
      uint32_t sum = 0;
      for (size_t at = first; at < first + step_; ++at) sum += uses[hash_of(word_at(pattern, at))];
      rarest = std::min(rarest, {sum, first});
    }
    const std::string ones(pattern.size(), '\xFF');
    for (uint32_t offset = rarest.second; offset < rarest.second + step_; ++offset)
      samples_.push_back({word_at(pattern, offset), word_at(ones, offset), offset, index, false});
  }
  std::ranges::stable_sort(samples_, {}, [](const Sample& sample) { return hash_of(sample.bytes); });
  for (size_t place = samples_.size(); place > 0; --place) {
    Sample& sample = samples_[place - 1];
    sample.is_last = std::exchange(firsts_[hash_of(sample.bytes)], static_cast<uint16_t>(place)) == 0;
  }
}

void PatternSearch::scan(std::string_view text, const std::function<void(size_t pattern, size_t offset)>& found) const {
  // Hashes first, with no branch that depends on the text, and then the few places that they leave.
  constexpr size_t kSamplesAtOnce = 512;
  std::array<size_t, kSamplesAtOnce> places{};
  for (size_t next = 0; next + kBlock <= text.size();) {
    size_t count = 0;
    const size_t end = std::min(next + (kSamplesAtOnce * step_), text.size() - kBlock + 1);
    for (const size_t step = step_; next < end; next += step) {
      uint32_t block = 0;
      std::memcpy(&block, &text[next], kBlock);
      places[count] = next;
      count += static_cast<size_t>(firsts_[hash_of(block)] != 0);
    }
    for (const size_t at : std::span(places).first(count)) {
      const uint64_t word = word_at(text, at);
      for (const Sample* sample = &samples_[firsts_[hash_of(word)] - 1U];; ++sample) {
        if ((word & sample->mask) == sample->bytes && sample->offset <= at &&
            text.substr(at - sample->offset).starts_with(patterns_[sample->pattern]))
          found(sample->pattern, at - sample->offset);
        if (sample->is_last) break;
      }
    }
  }
}

}  // namespace whereran::inline util
