#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whereran::host::inline libraries {

struct CacheEntry {
  std::string name;
  std::string path;
};

/// /etc/ld.so.cache in its order, which is that of preference. It holds every architecture. Throws FormatError.
std::vector<CacheEntry> read_loader_cache(std::string_view bytes);

}  // namespace whereran::host::inline libraries
