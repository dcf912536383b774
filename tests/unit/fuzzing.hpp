#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>

#include "util/error.hpp"
#include "util/names.hpp"

namespace whereran {

/// Seeded, so that a failure repeats.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  /// Of any magnitude, with small ones as likely as large.
  uint64_t number() { return engine_() >> below(64); }
  size_t below(size_t limit) { return engine_() % limit; }

  std::string bytes(size_t size) {
    std::string text;
    while (text.size() < size) text += static_cast<char>(below(256));
    return text;
  }

  std::string word(std::string_view letters, size_t longest) {
    std::string text;
    for (size_t left = 1 + below(longest); left > 0; --left) text += letters[below(letters.size())];
    return text;
  }

  /// With a few bytes changed, added, repeated or cut.
  std::string damaged(std::string text) {
    for (size_t left = 1 + below(3); left > 0 && !text.empty(); --left) {
      const size_t at = below(text.size());
      switch (below(6)) {
        case 0: text.resize(at); break;
        case 1: text.erase(at, below(4)); break;
        case 2: text.insert(at, text.substr(below(text.size()), below(24))); break;
        case 3: text.replace(at, 4, "\xFF\xFF\xFF\xFF"); break;
        case 4: text[at] = static_cast<char>('0' + below(10)); break;
        default: text[at] = static_cast<char>(below(256));
      }
    }
    return text;
  }

 private:
  std::mt19937_64 engine_;
};

/// `read` takes `sound`, and either takes each damaged copy or throws `Refusal`. It must do some of each.
template <typename Refusal = FormatError>
void expect_reads_or_refuses(const std::string& sound, const std::function<void(const std::string&)>& read) {
  constexpr int kRounds = 3000;
  read(sound);
  Dice dice(1);
  int refused = 0;
  for (int round = 0; round < kRounds; ++round) {
    try {
      read(dice.damaged(sound));
    } catch (const Refusal&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kRounds);
}

}  // namespace whereran
