#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "model/tensors/formats.hpp"
#include "util/bytes.hpp"

// The offsets are those of PKWARE's APPNOTE, sections 4.3.7, 4.3.12, 4.3.14 to 4.3.16 and 4.5.3.
namespace whereran::model::inline tensors {
namespace {

constexpr uint64_t kMostMembers = 10'000;
constexpr uint32_t kSeeZip64 = UINT32_MAX;

struct Member {
  std::string name;
  uint16_t method = 0;
  uint32_t checksum = 0;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  uint64_t offset = 0;
};

void read_zip64_fields(std::string_view extra, Member& member) {
  while (!extra.empty()) {
    const std::string_view body = slice(extra, 4, load<uint16_t>(extra, 2));
    if (load<uint16_t>(extra, 0) == 1) {
      size_t at = 0;
      for (uint64_t* field : {&member.size, &member.stored_size, &member.offset}) {
        if (*field != kSeeZip64) continue;
        *field = load<uint64_t>(body, at);
        at += 8;
      }
    }
    extra.remove_prefix(4 + body.size());
  }
}

std::vector<Member> read_directory(std::string_view zip) {
  const size_t end = zip.rfind("PK\x05\x06");
  if (end == std::string_view::npos) throw TruncatedError();
  uint64_t count = load<uint16_t>(zip, end + 10);
  uint64_t at = load<uint32_t>(zip, end + 16);
  if (end >= 20 && slice(zip, end - 20, 4) == "PK\x06\x07") {
    const std::string_view end64 = slice(zip, load<uint64_t>(zip, end - 12), 56);
    count = load<uint64_t>(end64, 32);
    at = load<uint64_t>(end64, 48);
  }
  if (count > kMostMembers) throw FormatError(fmt("it has more than {} members", kMostMembers));
  std::vector<Member> members;
  while (members.size() < count) {
    const std::string_view head = slice(zip, at, 46);
    if (!head.starts_with("PK\x01\x02")) throw FormatError("its directory is damaged");
    if ((load<uint16_t>(head, 8) & 1U) != 0) throw FormatError("it is encrypted");
    Member member{.name = std::string(slice(zip, at + head.size(), load<uint16_t>(head, 28))),
                  .method = load<uint16_t>(head, 10),
                  .checksum = load<uint32_t>(head, 16),
                  .size = load<uint32_t>(head, 24),
                  .stored_size = load<uint32_t>(head, 20),
                  .offset = load<uint32_t>(head, 42)};
    const std::string_view extra = slice(zip, at + head.size() + member.name.size(), load<uint16_t>(head, 30));
    read_zip64_fields(extra, member);
    at += head.size() + member.name.size() + extra.size() + load<uint16_t>(head, 32);
    members.push_back(std::move(member));
  }
  return members;
}

/// Grows with what really comes out, so that a false size allocates nothing.
std::string inflate_member(std::string_view stored, const Member& member) {
  constexpr size_t kStep = size_t{1} << 20U;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  std::string bytes;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const std::string_view input = stored.substr(stream.total_in, kStep);
    const size_t room = std::min<uint64_t>(kStep, member.size + 1 - stream.total_out);
    bytes.resize(stream.total_out + room);
    stream.next_in = reinterpret_cast<const Bytef*>(std::to_address(input.begin()));
    stream.avail_in = static_cast<uInt>(input.size());
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[stream.total_out]);
    stream.avail_out = static_cast<uInt>(room);
    status = inflate(&stream, Z_NO_FLUSH);
    if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > member.size) {
      throw FormatError("its compressed data is damaged");
    }
  }
  bytes.resize(stream.total_out);
  return bytes;
}

std::string extract(std::string_view zip, const Member& member) {
  const std::string_view head = slice(zip, member.offset, 30);
  const std::string_view stored =
      slice(zip, member.offset + head.size() + load<uint16_t>(head, 26) + load<uint16_t>(head, 28), member.stored_size);
  if (member.method != 0 && member.method != Z_DEFLATED)
    throw FormatError("it is compressed in a way that NumPy is not");
  std::string bytes = member.method == 0 ? std::string(stored) : inflate_member(stored, member);
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.checksum) {
    throw FormatError("its checksum is wrong");
  }
  return bytes;
}

}  // namespace

std::vector<Tensor> read_npz(std::string_view bytes) {
  std::vector<Tensor> tensors;
  uint64_t room = kLargestInputBytes;
  for (const Member& member : read_directory(bytes)) {
    if (!member.name.ends_with(".npy") || member.name.starts_with("__MACOSX/")) continue;
    const uint64_t size = std::max(member.size, member.stored_size);
    if (size > room) throw FormatError(fmt("it unpacks to more than {} GiB", kLargestInputBytes >> 30U));
    room -= size;
    try {
      tensors.push_back(read_npy(extract(bytes, member)));
    } catch (const FormatError& error) {
      throw FormatError(fmt("{}: {}", member.name, error.what()));
    }
    tensors.back().name = member.name.substr(0, member.name.size() - 4);
  }
  if (tensors.empty()) throw FormatError("it holds no arrays");
  return tensors;
}

}  // namespace whereran::model::inline tensors
