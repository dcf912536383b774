#pragma once

#include <string>
#include <string_view>

namespace whereran::inline util {

/// A text file's bytes as UTF-8, with no byte order mark. They are UTF-16 only if they start with its mark.
std::string decode_text(std::string_view bytes);

}  // namespace whereran::inline util
