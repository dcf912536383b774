#pragma once

#include <string_view>

#include "util/text.hpp"

namespace whereran {

struct SearchPaths {
  Strings rpath;
  Strings runpath;
};

/// DT_RPATH and DT_RUNPATH of a 64-bit ELF file, with $ORIGIN as written. Throws FormatError.
SearchPaths read_search_paths(std::string_view elf);

}  // namespace whereran
