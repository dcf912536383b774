#pragma once

#include <string>
#include <vector>

#include "util/names.hpp"

namespace whereran::worker::standin {

struct Export {
  std::string name;
  /// Empty if it has none.
  std::string version;
  const void* address = nullptr;
};

/// The bytes of a shared library that has no code. Its symbols are absolute, and are addresses in this very process, so
/// it is of no use to any other. glibc resolves such symbols from 2.28.
std::string library_bytes(const std::string& soname, const std::vector<Export>& exports);

}  // namespace whereran::worker::standin
