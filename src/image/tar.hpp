#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "image/zstd_stream.hpp"
#include "os/descriptor.hpp"

struct archive;

namespace whereran::image {

/// Bytes of a file on this machine.
struct Extent {
  std::string file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

enum class FileKind : uint8_t { File, Folder, Link, HardLink, Other };

struct TarEntry {
  std::string path;
  FileKind kind = FileKind::Other;
  uint64_t size = 0;
  /// Of either kind of link.
  std::string target;
  /// Where its bytes lie as they are. Nothing if the archive is compressed, or the file is sparse.
  std::optional<Extent> extent;
};

/// A tar archive that is plain, or compressed with gzip or zstd. What is not read of a plain one is not touched. Each
/// step throws FormatError.
class TarReader {
 public:
  /// Raw takes whatever is compressed as one entry.
  enum class Format : uint8_t { Tar, Raw };

  /// `on_progress` is called with each block that is read, and may throw.
  TarReader(Extent extent, std::function<void(uint64_t offset)> on_progress, Format format = Format::Tar);
  TarReader(TarReader&&) = delete;
  ~TarReader() = default;

  std::optional<TarEntry> next();
  /// The entry's bytes, piece by piece. A sparse file's holes are left out.
  void read(const std::function<void(uint64_t offset, std::string_view bytes)>& take);

 private:
  std::string_view next_block();
  /// Another thread reads the block after it meanwhile, because zstd unpacks nearly as fast as a file is read.
  std::string_view next_block_read_ahead();
  [[noreturn]] void fail() const;

  Extent extent_;
  std::function<void(uint64_t)> on_progress_;
  os::Descriptor file_;
  uint64_t position_ = 0;
  size_t block_size_;
  std::vector<char> buffer_;
  std::optional<ZstdStream> zstd_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::vector<char> spare_;
  /// It comes last, so that its thread ends before the buffers do.
  std::future<std::string_view> ahead_;
};

}  // namespace whereran::image
