#include <zlib.h>

#include "fuzzing.hpp"
#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "model/tensors/formats.hpp"

namespace whereran {
namespace {

std::string little_endian(uint64_t value, size_t size) { return {reinterpret_cast<const char*>(&value), size}; }

std::string npy(const std::string& descr, const Dims& dims, const std::string& data, bool fortran = false) {
  std::string shape;
  for (const int64_t dim : dims) shape += fmt("{}, ", dim);
  const std::string header =
      fmt("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", descr, fortran ? "True" : "False", shape);
  return "\x93NUMPY" + little_endian(1, 2) + little_endian(header.size(), 2) + header + data;
}

std::string deflated(const std::string& data) {
  std::string wrapped(compressBound(data.size()), '\0');
  uLongf size = wrapped.size();
  compress(reinterpret_cast<Bytef*>(wrapped.data()), &size, reinterpret_cast<const Bytef*>(data.data()), data.size());
  return wrapped.substr(2, size - 6);
}

std::string npz(const std::string& name, const std::string& data, uint16_t method, uint64_t claimed_size) {
  const std::string stored = method == 0 ? data : deflated(data);
  const std::string fields = little_endian(20, 4) + little_endian(method, 6) +
                             little_endian(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()), 4) +
                             little_endian(stored.size(), 4) + little_endian(claimed_size, 4) +
                             little_endian(name.size(), 4);
  const std::string member = "PK\x03\x04" + fields + name + stored;
  const std::string entry = "PK\x01\x02" + little_endian(20, 2) + fields + std::string(14, '\0') + name;
  return member + entry + "PK\x05\x06" + little_endian(0, 4) + little_endian(1, 2) + little_endian(1, 2) +
         little_endian(entry.size(), 4) + little_endian(member.size(), 6);
}

void expect_whole(const model::Tensor& tensor) {
  EXPECT_EQ(tensor.bytes.size(), byte_count(tensor.type, tensor.size()));
  EXPECT_EQ(tensor.strings.size(), tensor.type == Element::String ? tensor.size() : 0);
}

TEST(Npy, EveryByteOrderAndMemoryOrderGivesTheSameTensor) {
  Dice dice(1);
  for (int round = 0; round < 500; ++round) {
    const size_t rows = dice.below(5);
    const size_t columns = dice.below(5);
    const size_t width = size_t{2} << dice.below(3);
    const bool fortran = dice.below(2) == 0;
    const bool big_endian = dice.below(2) == 0;
    const std::string expected = dice.bytes(rows * columns * width);
    std::string data;
    for (size_t i = 0; i < rows * columns; ++i) {
      std::string element = expected.substr((fortran ? (i % rows * columns) + (i / rows) : i) * width, width);
      if (big_endian) std::ranges::reverse(element);
      data += element;
    }
    const Dims dims{static_cast<int64_t>(rows), static_cast<int64_t>(columns)};
    const model::Tensor tensor =
        model::read_npy(npy(fmt("{}{}{}", big_endian ? '>' : '<', dice.word("fiu", 1), width), dims, data, fortran));
    EXPECT_EQ(tensor.dims, dims);
    EXPECT_EQ(tensor.bytes, expected);
  }
}

TEST(Npy, StringsLoseTheirPadding) {
  const std::string data = little_endian(0xE9, 8) + little_endian(0x20AC, 4) + little_endian('a', 4);
  EXPECT_EQ(model::read_npy(npy("<U2", {2}, data)).strings, (Strings{"é", "€a"}));
}

TEST(Npy, AHugeShapeIsRefusedBeforeAnythingIsAllocated) {
  EXPECT_THROW(model::read_npy(npy("<f4", {1LL << 40, 1LL << 40}, "")), FormatError);
  EXPECT_THROW(model::read_npy(npy("<f4", {1LL << 30}, "")), TruncatedError);
}

TEST(Npy, DamageIsReadOrRefused) {
  for (const char* descr : {">f8", "<U2"}) {
    expect_reads_or_refuses(npy(descr, {2, 3}, std::string(48, '\1'), true),
                            [](const auto& bytes) { expect_whole(model::read_npy(bytes)); });
  }
}

TEST(Npz, DamageIsRefusedOrChangesNoValue) {
  const std::string values = Dice(1).word("ab", 400);
  const std::string array = npy("|u1", {std::ssize(values)}, values);
  for (const uint16_t method : {0, Z_DEFLATED}) {
    EXPECT_EQ(model::read_npz(npz("x.npy", array, method, array.size())).at(0).name, "x");
    expect_reads_or_refuses(npz("x.npy", array, method, array.size()),
                            [&](const auto& bytes) { EXPECT_EQ(model::read_npz(bytes).at(0).bytes, values); });
  }
}

TEST(Npz, AMemberCannotGrowPastItsStatedSize) {
  EXPECT_THROW(model::read_npz(npz("x.npy", npy("|u1", {100'000}, std::string(100'000, '\0')), Z_DEFLATED, 100)),
               FormatError);
}

TEST(ValueProto, SequencesAndMapsComeBackAsTheyWereAndDamageIsReadOrRefused) {
  const model::Tensor numbers{"", Element::Float32, {2}, Dice(1).bytes(8)};
  const model::Tensor keys{"", Element::Int64, {2}, Dice(2).bytes(16)};
  const model::Tensor words{"", Element::String, {2}, "", {"a", ""}};
  const auto sequence = [](std::vector<model::Tensor> parts) {
    return model::collection_of("x", Collection::Sequence, std::move(parts));
  };
  const model::Tensor map = model::collection_of("x", Collection::Map, {keys, numbers});
  for (const model::Tensor& value : {sequence({numbers, numbers}), sequence({sequence({words})}), map, sequence({map}),
                                     model::collection_of("x", Collection::Map, {words, words})}) {
    const std::string bytes = model::write_value_proto(value);
    EXPECT_EQ(model::read_value_proto(bytes).collection, value.collection);
    EXPECT_EQ(model::write_value_proto(model::read_value_proto(bytes)), bytes);
    expect_reads_or_refuses(bytes,
                            [](const auto& damaged) { model::write_value_proto(model::read_value_proto(damaged)); });
  }
  model::Tensor deep = numbers;
  for (int depth = 0; depth < 20; ++depth) deep = sequence({deep});
  EXPECT_THROW(model::read_value_proto(model::write_value_proto(deep)), FormatError);
}

TEST(TensorProto, IntegerFieldsAreNarrowedAndDamageIsReadOrRefused) {
  namespace t = model::onnx::tensor;
  model::wire::Writer tensor;
  tensor.integer(t::kDims, 2).integer(t::kType, static_cast<uint64_t>(Element::Int16)).bytes(t::kName, "x");
  tensor.integer(t::kInt32s, static_cast<uint64_t>(-3)).integer(t::kInt32s, 500);
  EXPECT_EQ(model::read_tensor_proto(tensor.str()).get(0), -3);
  EXPECT_EQ(model::read_tensor_proto(tensor.str()).get(1), 500);
  expect_reads_or_refuses(tensor.str(), [](const auto& bytes) { expect_whole(model::read_tensor_proto(bytes)); });
}

}  // namespace
}  // namespace whereran
