#pragma once

#include <cstdint>
#include <string>

#include "catalog/element_types.hpp"
#include "util/text.hpp"

namespace whereran::model {

/// The most that one input may hold, given or generated.
constexpr uint64_t kLargestInputBytes = uint64_t{8} << 30U;
constexpr size_t kMostDimensions = 64;
constexpr int kMostCollectionNesting = 8;

struct Tensor {
  std::string name;
  Element type = Element::Unknown;
  Dims dims;
  /// Little-endian, in row-major order.
  std::string bytes;
  /// In place of `bytes`, for a tensor of strings.
  Strings strings;
  /// A sequence has its elements in `parts`, and a map its keys and its values. Their one dimension is their length.
  Collection collection = Collection::None;
  std::vector<Tensor> parts;

  [[nodiscard]] bool is_plain() const { return collection == Collection::None; }
  [[nodiscard]] uint64_t size() const { return element_count(dims).value_or(0); }
  /// These two need is_numeric(type).
  [[nodiscard]] double get(size_t index) const;
  void set(size_t index, double value);
};

Tensor collection_of(std::string name, Collection collection, std::vector<Tensor> parts);
/// The values of a sequence's parts, or of a map, in one row. Its type is unknown if theirs differ.
Tensor flattened(Tensor value);

/// Whether Tensor::get and set handle the type: bool, whole-byte integers, and floats of 16 bits or more.
bool is_numeric(Element type);
inline bool is_numeric_float(Element type) { return is_numeric(type) && is_floating(type); }

/// Both types must be numeric.
Tensor converted(const Tensor& tensor, Element type);

/// The bytes of such a tensor. Throws FormatError for a negative dimension, or past the limits above.
uint64_t checked_byte_count(Element type, const Dims& dims);

}  // namespace whereran::model
