#include "model/content.hpp"

#include "catalog/providers.hpp"
#include "model/digest.hpp"
#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::model {
namespace {

void hash_stream(wire::Stream& stream, uint64_t size, Sha256& hash) {
  constexpr uint64_t kBlock = uint64_t{1} << 18U;
  for (std::string block; size > 0; size -= block.size()) {
    block.clear();
    stream.copy(std::min(size, kBlock), block);
    hash.add(block);
  }
}

class ContentReader {
 public:
  ContentReader(int descriptor, std::string folder, Weights weights)
      : stream_(descriptor), folder_(std::move(folder)), reads_weights_(weights == Weights::Read) {}

  /// Nothing if it has no graph.
  std::optional<ModelContent> read() {
    bool has_graph = false;
    while (const auto field = stream_.next(wire::Stream::kUntilEnd)) {
      if (field->is_bytes(onnx::model::kGraph)) {
        read_graph(stream_.end_of(*field), 0);
        has_graph = true;
      } else if (field->is_bytes(onnx::model::kFunction) || field->is_bytes(onnx::model::kOpset)) {
        add(*field, graph_);
      } else if (field->is_bytes(onnx::model::kMetadata)) {
        add(*field, metadata_);
      } else {
        skip(*field);
      }
    }
    if (!has_graph) return std::nullopt;
    return ModelContent{graph_.text(), reads_weights_ ? weights_.text() : "", files_, metadata_.text()};
  }

 private:
  void skip(const wire::Field& field) {
    if (field.type != wire::Type::Varint) stream_.skip(field.value);
  }

  void add(const wire::Field& field, Sha256& hash) {
    hash.add(fmt("{} {} ", field.number, field.value));
    if (field.type != wire::Type::Varint) hash_stream(stream_, field.value, hash);
  }

  void read_graph(uint64_t end, int depth) {
    if (depth > onnx::kMostNesting) throw FormatError("its graphs are nested too deeply");
    while (const auto field = stream_.next(end)) {
      if (field->is_bytes(onnx::graph::kNode)) {
        read_node(stream_.end_of(*field), depth);
      } else if (field->is_bytes(onnx::graph::kInitializer)) {
        read_tensor(stream_.end_of(*field));
      } else if (field->is_bytes(onnx::graph::kInput) || field->is_bytes(onnx::graph::kOutput)) {
        read_port(*field);
      } else if (field->is_bytes(onnx::graph::kSparse) && reads_weights_) {
        add(*field, weights_);
      } else {
        skip(*field);
      }
    }
  }

  /// Its name alone, because tools fill in shapes.
  void read_port(const wire::Field& port) {
    graph_.add(fmt("{} ", port.number));
    for (const uint64_t end = stream_.end_of(port); const auto field = stream_.next(end);)
      field->is_bytes(onnx::value_info::kName) ? add(*field, graph_) : skip(*field);
  }

  void read_node(uint64_t end, int depth) {
    using namespace onnx::node;
    while (const auto field = stream_.next(end)) {
      if (field->is_bytes(kAttribute)) {
        read_attribute(stream_.end_of(*field), depth);
      } else if (field->value > 0 && has(std::array{kInput, kOutput, kOp, kDomain}, field->number)) {
        add(*field, graph_);
      } else {
        skip(*field);
      }
    }
  }

  void read_attribute(uint64_t end, int depth) {
    while (const auto field = stream_.next(end)) {
      if (field->is_bytes(onnx::attribute::kTensor)) {
        read_tensor(stream_.end_of(*field));
      } else if (field->is_bytes(onnx::attribute::kGraph) || field->is_bytes(onnx::attribute::kGraphs)) {
        read_graph(stream_.end_of(*field), depth + 1);
      } else {
        add(*field, graph_);
      }
    }
  }

  void read_tensor(uint64_t end) {
    using namespace onnx::tensor;
    Options external;
    bool is_external = false;
    while (const auto field = stream_.next(end)) {
      const bool is_data =
          has(std::array{kRaw, kFloats, kInt32s, kStrings, kInt64s, kDoubles, kUint64s}, field->number);
      if (has(std::array{kDims, kType, kName}, field->number)) {
        add(*field, graph_);
      } else if (field->is_bytes(kExternal)) {
        external.insert(wire::key_and_value(stream_.read(field->value)));
      } else if (is_data && reads_weights_) {
        field->type == wire::Type::Varint ? add(*field, weights_) : hash_stream(stream_, field->value, weights_);
      } else {
        is_external |= field->number == kLocation && field->value == kLocationExternal;
        skip(*field);
      }
    }
    if (is_external) read_external(external);
  }

  void read_external(Options& place) {
    const std::string path = folder_ + "/" + place["location"];
    add_unique(files_, place["location"]);
    if (!reads_weights_) return;
    try {
      const os::Descriptor file = os::open_regular_file(path);
      const uint64_t size = os::size_of_open_file(file.get()).value_or(0);
      const auto offset = static_cast<uint64_t>(parse_integer(place["offset"]).value_or(0));
      const auto length = static_cast<uint64_t>(parse_integer(place["length"]).value_or(0));
      wire::Stream stream(file.get());
      stream.skip(offset);
      hash_stream(stream, length > 0 ? length : size - std::min(size, offset), weights_);
    } catch (const std::runtime_error&) {
      reads_weights_ = false;
    }
  }

  wire::Stream stream_;
  std::string folder_;
  bool reads_weights_;
  Sha256 graph_;
  Sha256 weights_;
  Sha256 metadata_;
  Strings files_;
};

}  // namespace

ModelContent read_model_content(int descriptor, const std::string& folder, Weights weights) {
  const uint64_t size = os::size_of_open_file(descriptor).value_or(0);
  try {
    if (auto content = ContentReader(descriptor, folder, weights).read()) return *content;
  } catch (const FormatError&) {  // NOLINT(bugprone-empty-catch): it is of another format.
  }
  ModelContent content{.graph = fmt("{} bytes", size)};
  if (weights == Weights::Skip) return content;
  Sha256 hash;
  wire::Stream stream(descriptor);
  hash_stream(stream, size, hash);
  content.weights = hash.text();
  return content;
}

}  // namespace whereran::model
