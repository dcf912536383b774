#include "util/encoding.hpp"

#include <utf8.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace whereran::inline util {

std::string decode_text(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE"))
    return std::string(bytes.substr(utf8::starts_with_bom(bytes) ? 3 : 0));
  std::vector<uint16_t> units((bytes.size() / 2) - 1);
  bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size(), 2);
  if (is_big_endian) std::ranges::transform(units, units.begin(), std::byteswap<uint16_t>);
  std::string text(3 * units.size(), '\0');
  text.erase(utf8::unchecked::utf16to8(units.begin(), units.end(), text.begin()), text.end());
  return text;
}

}  // namespace whereran::inline util
