#include "util/encoding.hpp"

#include <utf8.h>

#include <cstdint>
#include <cstring>
#include <ranges>

namespace whereran::inline util {

void append_utf16(std::string_view bytes, std::endian order, std::string& text) {
  const auto units = std::views::iota(size_t{0}, bytes.size() / 2) | std::views::transform([&](size_t index) {
                       uint16_t unit = 0;
                       std::memcpy(&unit, &bytes[2 * index], sizeof(unit));
                       return order == std::endian::native ? unit : std::byteswap(unit);
                     });
  const size_t start = text.size();
  text.resize_and_overwrite(start + (3 * units.size()), [&](char* data, size_t /*size*/) {
    return utf8::unchecked::utf16to8(units.begin(), units.end(), data + start) - data;
  });
}

std::string decode_text(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE"))
    return std::string(bytes.substr(utf8::starts_with_bom(bytes) ? 3 : 0));
  std::string text;
  append_utf16(bytes.substr(2), is_big_endian ? std::endian::big : std::endian::little, text);
  return text;
}

}  // namespace whereran::inline util
