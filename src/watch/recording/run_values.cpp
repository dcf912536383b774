#include "watch/recording/run_values.hpp"

#include "util/bytes.hpp"

namespace whereran::watch::inline recording {
namespace {

class ValueReader {
 public:
  ValueReader(std::span<const Record> records, std::string_view bytes) : records_(records), bytes_(bytes) {}

  RunValues read() {
    RunValues values;
    while (!records_.empty()) {
      const Record head = next();
      if (head.tag != "input" && head.tag != "output") continue;
      (head.tag == "input" ? values.inputs : values.outputs).emplace_back(read_value(0)).name = head.key;
    }
    if (!bytes_.empty()) throw FormatError("it has more bytes than its values need");
    return values;
  }

 private:
  Record next() {
    if (records_.empty()) throw TruncatedError();
    return std::exchange(records_, records_.subspan(1))[0];
  }

  static uint64_t count_in(std::string_view text) {
    const auto number = parse_integer(text);
    if (!number || *number < 0) throw FormatError("it has a count that is no number");
    return static_cast<uint64_t>(*number);
  }

  std::string take(uint64_t size) {
    std::string taken(slice(bytes_, 0, size));
    bytes_.remove_prefix(size);
    return taken;
  }

  model::Tensor read_value(int depth) {
    if (depth > model::kMostCollectionNesting) throw FormatError("its sequences nest too deep");
    const Record head = next();
    if (head.tag == "tensor") return read_tensor(head);
    const bool is_map = head.tag == "map";
    if (!is_map && head.tag != "sequence") throw FormatError("it has a value of no known kind");
    std::vector<model::Tensor> parts;
    for (uint64_t left = is_map ? 2 : count_in(head.key); left > 0; --left) parts.push_back(read_value(depth + 1));
    if (is_map && (!has(std::array{Element::Int64, Element::String}, parts[0].type) || !parts[1].is_plain() ||
                   parts[0].dims != parts[1].dims))
      throw FormatError("it has a map whose keys and values do not pair up");
    return model::collection_of("", is_map ? Collection::Map : Collection::Sequence, std::move(parts));
  }

  model::Tensor read_tensor(const Record& head) {
    model::Tensor tensor{.type = element_from_number(count_in(head.key))};
    if (element_name(tensor.type) == "unknown") throw FormatError("it has a tensor of no known type");
    for (const auto& size : split(head.value, 'x')) tensor.dims.push_back(static_cast<int64_t>(count_in(size)));
    tensor.bytes = take(model::checked_byte_count(tensor.type, tensor.dims));
    for (uint64_t left = tensor.type == Element::String ? tensor.size() : 0; left > 0; --left)
      tensor.strings.push_back(take(count_in(next().key)));
    return tensor;
  }

  std::span<const Record> records_;
  std::string_view bytes_;
};

}  // namespace

RunValues read_run_values(const std::vector<Record>& records, std::string_view bytes) {
  return ValueReader(records, bytes).read();
}

}  // namespace whereran::watch::inline recording
