#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

struct ZSTD_DCtx_s;

namespace whereran::image {

/// Decompresses zstd. libarchive's own filter takes half as long again on AMD's processors.
class ZstdStream {
 public:
  static bool starts(std::string_view head);

  /// `source` gives the next compressed bytes, and none at their end.
  explicit ZstdStream(std::function<std::string_view()> source);

  /// Empty at the end. It lasts until the next call. Throws FormatError.
  std::string_view next();

 private:
  std::function<std::string_view()> source_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string_view unread_;
  std::vector<char> buffer_;
  bool is_in_frame_ = false;
};

}  // namespace whereran::image
