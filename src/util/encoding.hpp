#pragma once

#include <bit>
#include <string>
#include <string_view>

namespace whereran::inline util {

/// A text file's bytes as UTF-8, with no byte order mark. They are UTF-16 only if they start with its mark.
std::string decode_text(std::string_view bytes);

/// Adds UTF-16 that has no mark to `text`, as UTF-8.
void append_utf16(std::string_view bytes, std::endian order, std::string& text);

}  // namespace whereran::inline util
