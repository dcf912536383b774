#include "model/tensor.hpp"

#include <bit>
#include <cmath>

#include "util/bytes.hpp"
#include "util/units.hpp"

namespace whereran::model {
namespace {

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value) : bits(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16U) {}
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }

  uint16_t bits;
};

/// Calls `action` with a value of the C++ type that holds `type`. False if there is none.
template <typename Action>
bool with_type(Element type, Action action) {
  switch (type) {
    case Element::Float32: action(float{}); break;
    case Element::Float64: action(double{}); break;
    case Element::Float16: action(_Float16{}); break;
    case Element::BFloat16: action(BFloat16{}); break;
    case Element::Bool:
    case Element::Uint8: action(uint8_t{}); break;
    case Element::Int8: action(int8_t{}); break;
    case Element::Uint16: action(uint16_t{}); break;
    case Element::Int16: action(int16_t{}); break;
    case Element::Uint32: action(uint32_t{}); break;
    case Element::Int32: action(int32_t{}); break;
    case Element::Uint64: action(uint64_t{}); break;
    case Element::Int64: action(int64_t{}); break;
    default: return false;
  }
  return true;
}

}  // namespace

Tensor collection_of(std::string name, Collection collection, std::vector<Tensor> parts) {
  const auto length = static_cast<int64_t>(collection == Collection::Map ? parts.at(0).size() : parts.size());
  return {.name = std::move(name), .dims = {length}, .collection = collection, .parts = std::move(parts)};
}

Tensor flattened(Tensor value) {
  if (value.is_plain()) return value;
  Tensor all{.name = value.name, .type = Element::Float32, .dims = {0}};
  for (size_t first = value.collection == Collection::Map ? 1 : 0, i = first; i < value.parts.size(); ++i) {
    const Tensor part = flattened(std::move(value.parts[i]));
    if (i > first && part.type != all.type) return {.name = value.name};
    all.type = part.type;
    all.dims[0] += static_cast<int64_t>(part.size());
    all.bytes += part.bytes;
    all.strings.insert(all.strings.end(), part.strings.begin(), part.strings.end());
  }
  return all;
}

bool is_numeric(Element type) {
  return with_type(type, [](auto) {});
}

double Tensor::get(size_t index) const {
  double value = NAN;
  with_type(type, [&]<typename T>(T) { value = static_cast<double>(load<T>(bytes, index * sizeof(T))); });
  return value;
}

void Tensor::set(size_t index, double value) {
  with_type(type, [&]<typename T>(T) {
    T element{};
    // Through int64, so that a value out of a small type's range wraps.
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(static_cast<int64_t>(value));
    } else {
      element = static_cast<T>(value);
    }
    std::memcpy(&bytes.at(index * sizeof(T)), &element, sizeof(T));
  });
}

Tensor converted(const Tensor& tensor, Element type) {
  if (tensor.type == type) return tensor;
  const size_t size = tensor.size();
  Tensor result{tensor.name, type, tensor.dims, std::string(byte_count(type, size), '\0')};
  for (size_t i = 0; i < size; ++i) result.set(i, tensor.get(i));
  return result;
}

uint64_t checked_byte_count(Element type, const Dims& dims) {
  if (dims.size() > kMostDimensions) throw FormatError(fmt("it has more than {} dimensions", kMostDimensions));
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) throw FormatError("it has a negative dimension");
  const auto count = element_count(dims);
  if (!count ||
      (type == Element::String ? *count * sizeof(std::string) : byte_count(type, *count)) > kLargestInputBytes) {
    throw FormatError(fmt("{} {} is over the limit of {} GiB for one input", shape_text(dims), element_name(type),
                          kLargestInputBytes >> 30U));
  }
  return byte_count(type, *count);
}

}  // namespace whereran::model
