// ONNX's SequenceProto, MapProto and OptionalProto.

#include "model/onnx/wire.hpp"
#include "model/tensors/formats.hpp"
#include "util/bytes.hpp"
#include "util/error.hpp"

namespace whereran::model::inline tensors {
namespace {

// An OptionalProto has the fields of a SequenceProto.
constexpr uint32_t kName = 1, kKind = 2, kTensors = 3, kSequences = 5, kMaps = 6, kOptionals = 7;
constexpr uint32_t kIntegerKeys = 3, kTextKeys = 4, kMapValues = 5;
constexpr uint64_t kOfTensors = 1, kOfSequences = 3, kOfMaps = 4, kOfOptionals = 5;

Tensor read_collection(std::string_view bytes, Collection kind, int depth);

Tensor read_map(std::string_view bytes, int depth) {
  Tensor keys{.type = Element::Int64};
  Tensor values;
  std::string name;
  std::vector<int64_t> integers;
  for (wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->is_bytes(kName)) name = field->bytes;
    if (field->number == kIntegerKeys) wire::append_integers(*field, integers);
    if (field->is_bytes(kTextKeys)) keys.strings.emplace_back(field->bytes);
    if (!field->is_bytes(kMapValues)) continue;
    const Tensor each = read_collection(field->bytes, Collection::Sequence, depth + 1);
    if (!std::ranges::all_of(each.parts, [](const Tensor& part) { return part.is_plain() && part.size() == 1; }))
      throw FormatError("it is a map whose values are not single numbers or texts");
    values = flattened(each);
  }
  if (!keys.strings.empty()) keys.type = Element::String;
  keys.dims = {std::ssize(keys.strings) + std::ssize(integers)};
  for (const int64_t& key : integers) keys.bytes.append(reinterpret_cast<const char*>(&key), sizeof(key));
  if (values.dims != keys.dims || (!keys.strings.empty() && !integers.empty()))
    throw FormatError("it is a map whose keys and values do not pair up");
  return collection_of(name, Collection::Map, {keys, values});
}

Tensor read_collection(std::string_view bytes, Collection kind, int depth) {
  if (depth > kMostCollectionNesting) throw FormatError("its sequences nest too deep");
  if (kind == Collection::Map) return read_map(bytes, depth);
  std::string name;
  std::vector<Tensor> parts;
  for (wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->is_bytes(kName)) name = field->bytes;
    if (field->is_bytes(kTensors)) parts.push_back(read_tensor_proto(field->bytes));
    if (field->is_bytes(kMaps)) parts.push_back(read_collection(field->bytes, Collection::Map, depth + 1));
    if (field->is_bytes(kSequences) || field->is_bytes(kOptionals))
      parts.push_back(read_collection(field->bytes, Collection::Sequence, depth + 1));
  }
  return collection_of(name, Collection::Sequence, std::move(parts));
}

/// A file does not say which message it holds, but these fields are in no TensorProto that has its values.
Collection collection_in(std::string_view bytes) {
  std::optional<uint64_t> kind;
  bool has_parts = false;
  for (wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->number > kOptionals || (field->number == kName && !field->is_bytes(kName))) return Collection::None;
    if (field->number == kKind && field->type == wire::Type::Varint) kind = field->value;
    has_parts |= field->number > kKind;
  }
  if (!kind) return Collection::None;
  if (has(std::array{Element::Int64, Element::String}, element_from_number(*kind)) && has_parts) return Collection::Map;
  return *kind <= kOfOptionals ? Collection::Sequence : Collection::None;
}

std::string write_map(const Tensor& map) {
  const Tensor& keys = map.parts.at(0);
  const Tensor& values = map.parts.at(1);
  wire::Writer proto;
  proto.bytes(kName, map.name).integer(kKind, static_cast<uint64_t>(keys.type));
  std::vector<Tensor> each;
  const size_t width = byte_count(values.type, 1);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys.type == Element::String) {
      proto.bytes(kTextKeys, keys.strings.at(i));
    } else {
      proto.integer(kIntegerKeys, load<uint64_t>(keys.bytes, i * sizeof(uint64_t)));
    }
    each.push_back({.type = values.type, .bytes = values.bytes.substr(i * width, width)});
    if (values.type == Element::String) each.back().strings = {values.strings.at(i)};
  }
  return proto.bytes(kMapValues, write_value_proto(collection_of("", Collection::Sequence, std::move(each)))).take();
}

}  // namespace

Tensor read_value_proto(std::string_view bytes) {
  try {
    return read_tensor_proto(bytes);
  } catch (const FormatError&) {
    if (collection_in(bytes) == Collection::None) throw;
  }
  return read_collection(bytes, collection_in(bytes), 0);
}

std::string write_value_proto(const Tensor& value) {
  if (value.is_plain()) return write_tensor_proto(value);
  if (value.collection == Collection::Map) return write_map(value);
  const Collection inner = value.parts.empty() ? Collection::None : value.parts[0].collection;
  const auto [kind, field] = inner == Collection::None  ? std::pair(kOfTensors, kTensors)
                             : inner == Collection::Map ? std::pair(kOfMaps, kMaps)
                                                        : std::pair(kOfSequences, kSequences);
  wire::Writer proto;
  proto.bytes(kName, value.name).integer(kKind, kind);
  for (const Tensor& part : value.parts) proto.bytes(field, write_value_proto(part));
  return proto.take();
}

}  // namespace whereran::model::inline tensors
