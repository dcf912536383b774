#pragma once

#include <string>
#include <string_view>

namespace whereran {

/// A text file's bytes as UTF-8, with no byte order mark. UTF-16 is known by its mark, or by the zero byte of a first
/// character that is ASCII.
std::string decode_text(std::string_view bytes);

}  // namespace whereran
