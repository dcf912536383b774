#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "util/error.hpp"

namespace whereran::inline util {

/// `size` bytes at `offset`. Throws TruncatedError if they are not all there.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw TruncatedError();
  return bytes.substr(offset, size);
}

/// A little-endian value or plain struct at `offset`, at any alignment.
template <typename T>
T load(std::string_view bytes, uint64_t offset) {
  T value{};
  const std::string_view source = slice(bytes, offset, sizeof(T));
  std::memcpy(&value, source.data(), source.size());
  return value;
}

}  // namespace whereran::inline util
