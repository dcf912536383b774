#include "image/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::image {
namespace {

/// After a skip, only a header may be wanted. Each read that follows on is twice as large.
constexpr size_t kSmallestBlock = 2048;
constexpr size_t kLargestBlock = 1U << 18U;
/// Large enough to be worth a thread.
constexpr size_t kBlockReadAhead = size_t{2} << 20U;

}  // namespace

TarReader::TarReader(Extent extent, std::function<void(uint64_t)> on_progress, Format format)
    : extent_(std::move(extent)),
      on_progress_(std::move(on_progress)),
      file_(os::open_regular_file(extent_.file)),
      block_size_(kSmallestBlock),
      buffer_(kLargestBlock),
      archive_(archive_read_new(), archive_read_free) {
  if (ZstdStream::starts(next_block())) zstd_.emplace([this] { return next_block_read_ahead(); });
  position_ = 0;
  const auto read = [](archive* reader, void* own, const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<TarReader*>(own);
    try {
      const std::string_view block = self.zstd_ ? self.zstd_->next() : self.next_block();
      *bytes = std::to_address(block.begin());
      return std::ssize(block);
    } catch (const FormatError& error) {
      archive_set_error(reader, EIO, "%s", error.what());
      return -1;
    }
  };
  const auto skip = [](archive* /*reader*/, void* own, la_int64_t wanted) {
    auto& self = *static_cast<TarReader*>(own);
    const uint64_t count = std::min(static_cast<uint64_t>(wanted), self.extent_.size - self.position_);
    self.position_ += count;
    self.block_size_ = kSmallestBlock;
    return static_cast<la_int64_t>(count);
  };
  archive_read_support_filter_gzip(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_format_empty(archive_.get());
  (format == Format::Tar ? archive_read_support_format_tar : archive_read_support_format_raw)(archive_.get());
  if (archive_read_open2(archive_.get(), this, nullptr, read, zstd_ ? nullptr : +skip, nullptr) != ARCHIVE_OK) fail();
}

std::string_view TarReader::next_block() {
  const size_t wanted = std::min(block_size_, extent_.size - position_);
  const std::string_view block = os::read_some(file_.get(), {buffer_.data(), wanted}, extent_.offset + position_);
  position_ += block.size();
  block_size_ = std::min(2 * block_size_, kLargestBlock);
  return block;
}

std::string_view TarReader::next_block_read_ahead() {
  const auto read_ahead = [this] {
    std::swap(buffer_, spare_);
    buffer_.resize(kBlockReadAhead);
    const std::span<char> room(buffer_.data(), std::min<uint64_t>(buffer_.size(), extent_.size - position_));
    ahead_ = std::async(std::launch::async, os::read_some, file_.get(), room, extent_.offset + position_);
  };
  if (!ahead_.valid()) read_ahead();
  const std::string_view block = ahead_.get();
  position_ += block.size();
  read_ahead();
  return block;
}

void TarReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw FormatError(cause != nullptr ? cause : "it is damaged");
}

std::optional<TarEntry> TarReader::next() {
  on_progress_(position_);
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_.get(), &header);
  if (status == ARCHIVE_EOF) return std::nullopt;
  // A name that is not ASCII gives a warning, and is kept as it is.
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
  const auto text = [](const char* given) { return std::string(given != nullptr ? given : ""); };
  TarEntry entry{.path = text(archive_entry_pathname(header))};
  if (const char* target = archive_entry_hardlink(header)) {
    std::tie(entry.kind, entry.target) = std::pair(FileKind::HardLink, target);
  } else if (archive_entry_filetype(header) == AE_IFLNK) {
    std::tie(entry.kind, entry.target) = std::pair(FileKind::Link, text(archive_entry_symlink(header)));
  } else if (archive_entry_filetype(header) == AE_IFDIR) {
    entry.kind = FileKind::Folder;
  } else if (archive_entry_filetype(header) == AE_IFREG) {
    entry.kind = FileKind::File;
    entry.size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(header), 0));
    const auto start = static_cast<uint64_t>(archive_filter_bytes(archive_.get(), 0));
    if (zstd_ || archive_filter_count(archive_.get()) > 1 || archive_entry_sparse_count(header) > 0) return entry;
    if (entry.size > extent_.size - start) throw TruncatedError();
    entry.extent = {extent_.file, extent_.offset + start, entry.size};
  }
  return entry;
}

void TarReader::read(const std::function<void(uint64_t, std::string_view)>& take) {
  const void* bytes = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  for (int status = 0; (status = archive_read_data_block(archive_.get(), &bytes, &size, &offset)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK) fail();
    take(static_cast<uint64_t>(offset), {static_cast<const char*>(bytes), size});
    on_progress_(position_);
  }
}

}  // namespace whereran::image
