#include "model/tensors/formats.hpp"
#include "util/bytes.hpp"

namespace whereran::model::inline tensors {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// What follows `key` in the header, which is a Python dict.
std::string_view header_value(std::string_view header, std::string_view key) {
  const auto rest = between(header, fmt("'{}'", key), "");
  const auto value = rest ? between(*rest, ":", "") : std::nullopt;
  if (!value) throw FormatError(fmt("its header has no {}", key));
  return trim(*value);
}

Dims read_shape(std::string_view header) {
  const auto list = between(header_value(header, "shape"), "(", ")");
  if (!list) throw FormatError("its header's shape is not a tuple");
  Dims dims;
  for (const auto& part : split(*list, ',')) {
    if (trim(part).empty()) continue;
    const auto dim = parse_integer(replace_all(std::string(trim(part)), "L", ""));
    if (!dim) throw FormatError("its header's shape is not made of numbers");
    dims.push_back(*dim);
  }
  return dims;
}

Element element_of(char kind, int64_t size) {
  if (kind == 'U' || kind == 'S') return Element::String;
  if (kind == 'b' && size == 1) return Element::Bool;
  for (const std::string_view family : {"float", "int", "uint", "complex"}) {
    if (family.starts_with(kind)) return element_from_name(fmt("{}{}", family, size * 8));
  }
  return Element::Unknown;
}

void swap_byte_order(std::string& bytes, size_t width) {
  for (size_t at = 0; at + width <= bytes.size(); at += width) std::reverse(&bytes[at], &bytes[at] + width);
}

std::string to_row_major(std::string_view bytes, const Dims& dims, size_t width) {
  std::string result;
  result.reserve(bytes.size());
  Dims index(dims.size());
  while (result.size() < bytes.size()) {
    int64_t source = 0;
    for (size_t axis = dims.size(); axis-- > 0;) source = (source * dims[axis]) + index[axis];
    result += bytes.substr(static_cast<size_t>(source) * width, width);
    for (size_t axis = dims.size(); axis-- > 0;) {
      if (++index[axis] < dims[axis]) break;
      index[axis] = 0;
    }
  }
  return result;
}

std::string utf8_from_utf32(std::string_view bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const auto c = load<uint32_t>(bytes, at);
    const unsigned more = (c >= 0x80 ? 1U : 0U) + (c >= 0x800 ? 1U : 0U) + (c >= 0x10000 ? 1U : 0U);
    text += static_cast<char>(more == 0 ? c : (0xFF80U >> more) | (c >> (6 * more)));
    for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | ((c >> (6 * i)) & 0x3FU));
  }
  return text;
}

}  // namespace

Tensor read_npy(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw FormatError("it is not a .npy file");
  const bool short_header = load<uint8_t>(bytes, kMagic.size()) == 1;
  const size_t start = short_header ? 10 : 12;
  const std::string header = replace_all(
      std::string(slice(bytes, start, short_header ? load<uint16_t>(bytes, 8) : load<uint32_t>(bytes, 8))), "\"", "'");
  const std::string_view descr = header_value(header, "descr");
  if (!descr.starts_with('\'')) throw FormatError("it is a structured array, not a tensor");
  const std::string_view code = between(descr, "'", "'").value_or("");
  if (code.starts_with("|O")) throw FormatError("it holds pickled Python objects, not a tensor");
  const int64_t size = code.size() > 2 ? parse_integer(code.substr(2)).value_or(0) : 0;

  Tensor tensor{.type = size > 0 && size < (1 << 24) ? element_of(code[1], size) : Element::Unknown,
                .dims = read_shape(header)};
  if (tensor.type == Element::Unknown) throw FormatError(fmt("its type, {}, is not one of ONNX's", code));
  checked_byte_count(tensor.type, tensor.dims);
  const char kind = code[1];
  const size_t width = static_cast<size_t>(size) * (kind == 'U' ? 4 : 1);
  tensor.bytes = slice(bytes, start + header.size(), tensor.size() * width);
  if (code[0] == '>' && kind == 'U') swap_byte_order(tensor.bytes, 4);
  if (code[0] == '>' && tensor.type != Element::String) swap_byte_order(tensor.bytes, kind == 'c' ? width / 2 : width);
  if (header_value(header, "fortran_order").starts_with("True")) {
    tensor.bytes = to_row_major(tensor.bytes, tensor.dims, width);
  }
  if (tensor.type != Element::String) return tensor;

  for (size_t i = 0; i < tensor.size(); ++i) {
    const std::string_view padded = std::string_view(tensor.bytes).substr(i * width, width);
    const std::string text = kind == 'U' ? utf8_from_utf32(padded) : std::string(padded);
    tensor.strings.push_back(text.substr(0, text.find_last_not_of('\0') + 1));
  }
  tensor.bytes.clear();
  return tensor;
}

}  // namespace whereran::model::inline tensors
