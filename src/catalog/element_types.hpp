#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "util/names.hpp"

namespace whereran::inline catalog {

/// ONNX's TensorProto.DataType. A model may hold numbers that are not named here.
enum class Element : uint8_t {
  Unknown = 0,
  Float32 = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  Uint32 = 12,
  Uint64 = 13,
  BFloat16 = 16,
};

/// What holds a value that is no plain tensor.
enum class Collection : uint8_t { None, Sequence, Map, Optional };

using Dims = std::vector<int64_t>;

Element element_from_number(uint64_t number);
/// "float32"; "unknown" for a type that is not in the table.
std::string_view element_name(Element type);
/// Takes this table's names and ORT's ("float", "double").
Element element_from_name(std::string_view name);
/// 0 for strings and unknown types.
unsigned element_bits(Element type);
bool is_floating(Element type);
/// int32, int64 and bool: what shapes, indices and masks are made of.
bool is_index_type(Element type);

/// Nothing if a dimension is unknown (negative), or the product is over 2^56.
std::optional<uint64_t> element_count(const Dims& dims);
/// Types under 8 bits are packed.
uint64_t byte_count(Element type, uint64_t elements);

}  // namespace whereran::inline catalog
