// The layout is that of glibc's sysdeps/generic/dl-cache.h.

#include "host/libraries/loader_cache.hpp"

#include "util/bytes.hpp"

namespace whereran::host::inline libraries {

std::vector<CacheEntry> read_loader_cache(std::string_view bytes) {
  constexpr uint64_t kHeaderSize = 48;
  constexpr uint64_t kEntrySize = 24;
  constexpr size_t kLongestPath = 4096;
  if (bytes.starts_with("ld.so-1.7.0")) {
    // Before glibc 2.32, a table in an older format comes first.
    const uint64_t old_size = 16 + (uint64_t{12} * load<uint32_t>(bytes, 12));
    bytes.remove_prefix(slice(bytes, 0, (old_size + 7) / 8 * 8).size());
  }
  if (!bytes.starts_with("glibc-ld.so.cache1.1")) throw FormatError("it is not a loader cache");

  const auto text_at = [&](uint32_t offset) {
    const std::string_view rest = bytes.substr(slice(bytes, 0, offset).size(), kLongestPath);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  const std::string_view table = slice(bytes, kHeaderSize, kEntrySize * load<uint32_t>(bytes, 20));
  std::vector<CacheEntry> entries;
  for (uint64_t at = 0; at < table.size(); at += kEntrySize) {
    entries.push_back({text_at(load<uint32_t>(table, at + 4)), text_at(load<uint32_t>(table, at + 8))});
  }
  return entries;
}

}  // namespace whereran::host::inline libraries
