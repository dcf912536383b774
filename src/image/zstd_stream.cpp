#include "image/zstd_stream.hpp"

#include <zstd.h>

#include "util/error.hpp"

namespace whereran::image {
namespace {

constexpr size_t kBufferSize = 1U << 17U;
/// glibc copies larger pieces with `rep movsb`, which those processors are slow at.
constexpr size_t kPiece = 2048;

}  // namespace

bool ZstdStream::starts(std::string_view head) { return head.starts_with("\x28\xB5\x2F\xFD"); }

ZstdStream::ZstdStream(std::function<std::string_view()> source)
    : source_(std::move(source)), context_(ZSTD_createDCtx(), ZSTD_freeDCtx), buffer_(kBufferSize) {
  if (!context_) throw std::bad_alloc();
}

std::string_view ZstdStream::next() {
  ZSTD_outBuffer output{buffer_.data(), 0, 0};
  while (output.pos < buffer_.size()) {
    if (unread_.empty()) unread_ = source_();
    if (unread_.empty() && !is_in_frame_) break;
    const size_t before = output.pos;
    output.size = std::min(buffer_.size(), before + kPiece);
    ZSTD_inBuffer input{unread_.data(), unread_.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(status) != 0) throw FormatError(std::string("its zstd is damaged: ") + ZSTD_getErrorName(status));
    is_in_frame_ = status != 0;
    if (unread_.empty() && output.pos == before && is_in_frame_) throw TruncatedError();
    unread_.remove_prefix(input.pos);
  }
  return {buffer_.data(), output.pos};
}

}  // namespace whereran::image
