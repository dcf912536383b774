#include "model/onnx/wire.hpp"

#include "model/onnx/fields.hpp"
#include "os/clock.hpp"
#include "os/descriptor.hpp"
#include "util/bytes.hpp"

namespace whereran::model::inline onnx::wire {
namespace {

constexpr size_t kBufferSize = size_t{32} * 1024;

template <typename NextByte>
uint64_t read_varint(NextByte next_byte) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    const uint64_t byte = next_byte();
    value |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
  throw FormatError("it holds a number that never ends");
}

template <typename NextByte>
Field read_head(NextByte next_byte) {
  const uint64_t tag = read_varint(next_byte);
  if (tag < 8 || tag > UINT32_MAX) throw FormatError("it holds an impossible field number");
  Field field{.number = static_cast<uint32_t>(tag >> 3U)};
  switch (tag & 7U) {
    case 0: field.value = read_varint(next_byte); return field;
    case 1: return {.number = field.number, .type = Type::Fixed64, .value = 8};
    case 2: return {.number = field.number, .type = Type::Bytes, .value = read_varint(next_byte)};
    case 5: return {.number = field.number, .type = Type::Fixed32, .value = 4};
    default: throw FormatError("it holds an impossible field type");
  }
}

uint8_t take_byte(std::string_view& bytes) {
  const auto byte = load<uint8_t>(bytes, 0);
  bytes.remove_prefix(1);
  return byte;
}

}  // namespace

std::optional<Field> Reader::next() {
  if (rest_.empty()) return std::nullopt;
  const std::string_view start = rest_;
  Field field = read_head([&] { return take_byte(rest_); });
  if (field.type != Type::Varint) {
    field.bytes = slice(rest_, 0, field.value);
    rest_.remove_prefix(field.bytes.size());
  }
  field.whole = start.substr(0, start.size() - rest_.size());
  return field;
}

void append_integers(const Field& field, std::vector<int64_t>& values) {
  if (field.type == Type::Varint) values.push_back(static_cast<int64_t>(field.value));
  if (field.type != Type::Bytes) return;
  for (std::string_view rest = field.bytes; !rest.empty();) {
    values.push_back(static_cast<int64_t>(read_varint([&] { return take_byte(rest); })));
  }
}

std::pair<std::string, std::string> key_and_value(std::string_view entry) {
  std::pair<std::string, std::string> pair;
  for (Reader reader(entry); const auto field = reader.next();) {
    if (field->is_bytes(onnx::entry::kKey)) pair.first = field->bytes;
    if (field->is_bytes(onnx::entry::kValue)) pair.second = field->bytes;
  }
  return pair;
}

Stream::Stream(int descriptor)
    : descriptor_(descriptor), size_(os::size_of_open_file(descriptor)), buffer_(kBufferSize) {}

bool Stream::fill() {
  if (unread_.empty()) unread_ = os::read_some(descriptor_, buffer_, size_ ? std::optional(position_) : std::nullopt);
  return !unread_.empty();
}

uint8_t Stream::byte() {
  if (!fill()) throw TruncatedError();
  ++position_;
  return take_byte(unread_);
}

std::optional<Field> Stream::next(uint64_t end) {
  if (position_ == end || (end == kUntilEnd && !fill())) return std::nullopt;
  const Field field = read_head([&] { return byte(); });
  const uint64_t payload = field.type == Type::Varint ? 0 : field.value;
  if (position_ > end || payload >= kUntilEnd - position_ || payload > end - position_) {
    throw FormatError("a field is longer than the message that holds it");
  }
  if (size_ && position_ + payload > *size_) throw TruncatedError();
  return field;
}

void Stream::copy(uint64_t size, std::string& into) {
  while (size > 0) {
    if (!fill()) throw TruncatedError();
    const size_t part = std::min<uint64_t>(size, unread_.size());
    into.append(unread_.substr(0, part));
    skip(part);
    size -= part;
  }
}

std::string Stream::read(uint64_t size) {
  std::string bytes;
  copy(size, bytes);
  return bytes;
}

void Stream::skip(uint64_t size) {
  if (size_ && size > unread_.size()) {
    position_ += size;
    unread_ = {};
    return;
  }
  while (size > 0) {
    if (!fill()) throw TruncatedError();
    const size_t part = std::min<uint64_t>(size, unread_.size());
    // ORT writes 8 kB at a time, and waking this reader for each costs it more than the copy.
    if (unread_.size() < buffer_.size() / 2 && size > 4 * buffer_.size()) os::sleep_ms(0.05);
    unread_.remove_prefix(part);
    position_ += part;
    size -= part;
  }
}

void Writer::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes_.push_back(static_cast<char>(value | 0x80U));
  bytes_.push_back(static_cast<char>(value));
}

void Writer::tag(uint32_t number, Type type) { varint((uint64_t{number} << 3U) | static_cast<uint64_t>(type)); }

Writer& Writer::integer(uint32_t number, uint64_t value) {
  tag(number, Type::Varint);
  varint(value);
  return *this;
}

Writer& Writer::real(uint32_t number, float value) {
  tag(number, Type::Fixed32);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Writer& Writer::head(uint32_t number, uint64_t length) {
  tag(number, Type::Bytes);
  varint(length);
  return *this;
}

Writer& Writer::bytes(uint32_t number, std::string_view payload) { return head(number, payload.size()).raw(payload); }

Writer& Writer::raw(std::string_view fields) {
  bytes_.append(fields);
  return *this;
}

Writer& Writer::copy(const Field& field, Stream& stream) {
  tag(field.number, field.type);
  if (field.type == Type::Varint || field.type == Type::Bytes) varint(field.value);
  if (field.type != Type::Varint) stream.copy(field.value, bytes_);
  return *this;
}

}  // namespace whereran::model::inline onnx::wire
