#include "util/encoding.hpp"

#include <cstdint>

namespace whereran {
namespace {

constexpr uint32_t kReplacement = 0xFFFD;

/// For a point beyond ASCII.
void append_utf8(uint32_t point, std::string& text) {
  unsigned tail = 1 + (point >= 0x800 ? 1U : 0U) + (point >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> tail) | (point >> (6 * tail)));
  while (tail-- > 0) text += static_cast<char>(0x80U | ((point >> (6 * tail)) & 0x3FU));
}

std::string from_utf16(std::string_view bytes, size_t high_byte) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 2 > bytes.size()) return 0;
    return (uint32_t{static_cast<uint8_t>(bytes[at + high_byte])} << 8U) |
           static_cast<uint8_t>(bytes[at + 1 - high_byte]);
  };
  std::string text;
  text.reserve(bytes.size() / 2);
  for (size_t at = unit(0) == 0xFEFF ? 2 : 0; at + 2 <= bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if (point < 0x80) {
      text.push_back(static_cast<char>(point));
      continue;
    }
    if ((point & 0xFC00U) == 0xD800 && (unit(at + 2) & 0xFC00U) == 0xDC00) {
      at += 2;
      point = 0x10000 + ((point & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8((point & ~0x7FFU) == 0xD800 ? kReplacement : point, text);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const bool has_pair = bytes.size() >= 2;
  if (bytes.starts_with("\xFF\xFE") || (has_pair && bytes[0] != 0 && bytes[1] == 0)) return from_utf16(bytes, 1);
  if (bytes.starts_with("\xFE\xFF") || (has_pair && bytes[0] == 0 && bytes[1] != 0)) return from_utf16(bytes, 0);
  return std::string(bytes.starts_with("\xEF\xBB\xBF") ? bytes.substr(3) : bytes);
}

}  // namespace whereran
