#include "model/editable/editable.hpp"

#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "model/tensors/formats.hpp"
#include "util/error.hpp"

namespace whereran::model::editable {

Weight::Weight(const Tensor& tensor) : name(tensor.name), type(tensor.type), dims(tensor.dims) {
  wire::Writer fields;
  for (const auto& text : tensor.strings) fields.bytes(onnx::tensor::kStrings, text);
  if (type != Element::String) fields.bytes(onnx::tensor::kRaw, tensor.bytes);
  rest = std::make_shared<const std::string>(fields.take());
}

std::optional<Tensor> Weight::values() const {
  if (extent || !rest) return std::nullopt;
  wire::Writer proto;
  for (const int64_t dim : dims) proto.integer(onnx::tensor::kDims, static_cast<uint64_t>(dim));
  try {
    return read_tensor_proto(proto.integer(onnx::tensor::kType, static_cast<uint64_t>(type)).raw(*rest).str());
  } catch (const FormatError&) {
    return std::nullopt;
  }
}

Attribute::Attribute(std::string key, int64_t value) : name(std::move(key)), type(AttributeType::Int), integer(value) {}
Attribute::Attribute(std::string key, int value) : Attribute(std::move(key), int64_t{value}) {}
Attribute::Attribute(std::string key, double value)
    : name(std::move(key)), type(AttributeType::Float), real(static_cast<float>(value)) {}
Attribute::Attribute(std::string key, std::string value)
    : name(std::move(key)), type(AttributeType::Text), text(std::move(value)) {}
Attribute::Attribute(std::string key, Dims values)
    : name(std::move(key)), type(AttributeType::Ints), integers(std::move(values)) {}
Attribute::Attribute(std::string key, const Tensor& value)
    : name(std::move(key)), type(AttributeType::Tensor), tensor(value) {}

bool Attribute::has_value_of(const Attribute& other) const {
  return std::tie(integer, real, text, integers, reals, texts, reference) ==
         std::tie(other.integer, other.real, other.text, other.integers, other.reals, other.texts, other.reference);
}

const Attribute* Node::attribute(std::string_view wanted) const {
  const auto found = std::ranges::find(attributes, wanted, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t Node::integer(std::string_view wanted, int64_t otherwise) const {
  const Attribute* found = attribute(wanted);
  return found == nullptr ? otherwise : found->integer;
}

bool Node::has_body() const {
  return std::ranges::any_of(attributes, [](const Attribute& attribute) { return !attribute.graphs.empty(); });
}

void Node::set(Attribute attribute) {
  unset(attribute.name);
  attributes.push_back(std::move(attribute));
}

void Node::unset(std::string_view attribute) {
  std::erase_if(attributes, [&](const Attribute& own) { return own.name == attribute; });
}

Declaration::Declaration(std::string tensor, Element element, std::optional<Dims> shape)
    : name(std::move(tensor)), type(element), dims(std::move(shape)) {
  if (type == Element::Unknown) return;
  wire::Writer fields;
  fields.integer(onnx::type::kElement, static_cast<uint64_t>(type));
  if (dims) {
    wire::Writer sizes;
    for (const int64_t dim : *dims)
      sizes.bytes(onnx::type::kDim, dim < 0 ? "" : wire::Writer().integer(onnx::type::kDimValue, dim).str());
    fields.bytes(onnx::type::kShape, sizes.str());
  }
  rest = wire::Writer()
             .bytes(onnx::value_info::kType, wire::Writer().bytes(onnx::type::kTensor, fields.str()).str())
             .take();
}

}  // namespace whereran::model::editable
