#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/names.hpp"

/// Protobuf's wire format. Every reader here throws FormatError on bytes that break it.
namespace whereran::model::inline onnx::wire {

enum class Type : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

struct Field {
  uint32_t number = 0;
  Type type = Type::Varint;
  /// A varint's value, or the length of the payload.
  uint64_t value = 0;
  /// The payload of any type but a varint. Empty when it comes from a Stream.
  std::string_view bytes;
  /// The field with its tag. Empty when it comes from a Stream.
  std::string_view whole;

  [[nodiscard]] bool is_bytes(uint32_t wanted) const { return number == wanted && type == Type::Bytes; }
};

/// The fields of a message in memory.
class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}
  std::optional<Field> next();

 private:
  std::string_view rest_;
};

/// Appends a repeated integer field's values, packed or not.
void append_integers(const Field& field, std::vector<int64_t>& values);

/// The key and the value of a StringStringEntryProto.
std::pair<std::string, std::string> key_and_value(std::string_view entry);

/// Reads a file or a pipe forwards only, through a small buffer. What is skipped in a file is never read.
class Stream {
 public:
  /// The `end` of the outermost message, which has no length of its own.
  static constexpr uint64_t kUntilEnd = UINT64_MAX;

  explicit Stream(int descriptor);

  /// The head of the next field of the message that ends at `end`. The caller then copies or skips its payload.
  std::optional<Field> next(uint64_t end);
  void copy(uint64_t size, std::string& into);
  std::string read(uint64_t size);
  void skip(uint64_t size);
  [[nodiscard]] uint64_t position() const { return position_; }
  /// Of the field whose head has just been read.
  [[nodiscard]] uint64_t end_of(const Field& field) const { return position_ + field.value; }

 private:
  bool fill();
  uint8_t byte();

  int descriptor_;
  /// Nothing for a pipe.
  std::optional<uint64_t> size_;
  uint64_t position_ = 0;
  std::vector<char> buffer_;
  std::string_view unread_;
};

/// Builds a message.
class Writer {
 public:
  Writer& integer(uint32_t number, uint64_t value);
  Writer& real(uint32_t number, float value);
  Writer& bytes(uint32_t number, std::string_view payload);
  /// What comes before a payload of this length.
  Writer& head(uint32_t number, uint64_t length);
  /// Fields that are already encoded.
  Writer& raw(std::string_view fields);
  /// Copies a field whose head has just been read from `stream`.
  Writer& copy(const Field& field, Stream& stream);

  [[nodiscard]] const std::string& str() const& { return bytes_; }
  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  void varint(uint64_t value);
  void tag(uint32_t number, Type type);

  std::string bytes_;
};

}  // namespace whereran::model::inline onnx::wire
