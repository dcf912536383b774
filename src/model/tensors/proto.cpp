#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "model/tensors/formats.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace whereran::model::inline tensors {

Tensor read_tensor_proto(std::string_view bytes) {
  namespace t = onnx::tensor;
  Tensor tensor;
  std::vector<int64_t> integers;
  for (wire::Reader reader(bytes); const auto field = reader.next();) {
    switch (field->number) {
      case t::kDims: wire::append_integers(*field, tensor.dims); break;
      case t::kType: tensor.type = element_from_number(field->type == wire::Type::Varint ? field->value : 0); break;
      case t::kName: tensor.name = field->bytes; break;
      case t::kStrings: tensor.strings.emplace_back(field->bytes); break;
      case t::kRaw:
      case t::kFloats:
      case t::kDoubles: tensor.bytes += field->bytes; break;
      case t::kInt32s:
      case t::kInt64s:
      case t::kUint64s: wire::append_integers(*field, integers); break;
      case t::kExternal: throw FormatError("its values are in another file");
      default: break;
    }
  }
  if (element_name(tensor.type) == "unknown") throw FormatError("it is not a .npy, .npz or ONNX tensor file");
  // The integer fields hold each element's bits, or one packed byte for types under 8 bits.
  const size_t width = std::clamp<size_t>(element_bits(tensor.type) / 8, 1, sizeof(int64_t));
  for (const int64_t& value : integers) tensor.bytes.append(reinterpret_cast<const char*>(&value), width);
  const uint64_t expected = checked_byte_count(tensor.type, tensor.dims);
  if (tensor.bytes.size() != expected ||
      tensor.strings.size() != (tensor.type == Element::String ? tensor.size() : 0)) {
    throw FormatError(fmt("its values do not fill {} {}", shape_text(tensor.dims), element_name(tensor.type)));
  }
  return tensor;
}

std::string write_tensor_proto(const Tensor& tensor) {
  namespace t = onnx::tensor;
  wire::Writer proto;
  for (const int64_t dim : tensor.dims) proto.integer(t::kDims, static_cast<uint64_t>(dim));
  proto.integer(t::kType, static_cast<uint64_t>(tensor.type));
  for (const auto& text : tensor.strings) proto.bytes(t::kStrings, text);
  proto.bytes(t::kName, tensor.name);
  if (tensor.type != Element::String) proto.bytes(t::kRaw, tensor.bytes);
  return proto.take();
}

}  // namespace whereran::model::inline tensors
