#include "catalog/element_types.hpp"

namespace whereran::inline catalog {
namespace {

struct Row {
  std::string_view name;
  unsigned bits;
};

// In the order of ONNX's numbers.
constexpr std::array<Row, 27> kRows{
    {{"unknown", 0},        {"float32", 32},  {"uint8", 8},        {"int8", 8},           {"uint16", 16},
     {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
     {"float16", 16},       {"float64", 64},  {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
     {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
     {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
     {"uint2", 2},          {"int2", 2}}};

const Row& row_of(Element type) {
  const auto number = static_cast<size_t>(type);
  return kRows.at(number < kRows.size() ? number : 0);
}

}  // namespace

Element element_from_number(uint64_t number) { return static_cast<Element>(number < 256 ? number : 0); }

std::string_view element_name(Element type) { return row_of(type).name; }

Element element_from_name(std::string_view name) {
  if (name == "float") return Element::Float32;
  if (name == "double") return Element::Float64;
  const auto* row = std::ranges::find(kRows, name, &Row::name);
  return row == kRows.end() ? Element::Unknown : static_cast<Element>(row - kRows.begin());
}

unsigned element_bits(Element type) { return row_of(type).bits; }

bool is_floating(Element type) { return element_name(type).contains("float"); }

bool is_index_type(Element type) { return type == Element::Int64 || type == Element::Int32 || type == Element::Bool; }

std::optional<uint64_t> element_count(const Dims& dims) {
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::contains(dims, 0)) return 0;
  uint64_t count = 1;
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(count, dim, &count) || count > (uint64_t{1} << 56U)) return std::nullopt;
  }
  return count;
}

uint64_t byte_count(Element type, uint64_t elements) { return ((elements * element_bits(type)) + 7) / 8; }

}  // namespace whereran::inline catalog
