#include "model/inputs/inputs.hpp"

#include <functional>
#include <unordered_set>

#include "model/inputs/files.hpp"
#include "model/inputs/shapes.hpp"
#include "model/onnx/fields.hpp"
#include "model/onnx/wire.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace whereran::model::inline inputs {
namespace {

constexpr int64_t kMostTokenIds = 1000;
/// Below the size of any vocabulary in use, for when the embedding table cannot be found.
constexpr int64_t kSafeTokenIds = 30;

/// SplitMix64, so that a seed gives the same inputs with every standard library.
class Random {
 public:
  Random(uint64_t seed, std::string_view name) : state_(seed) {
    for (const unsigned char c : name) state_ = next() ^ c;
  }

  /// From 0 up to, and not including, 1. Exact in float32.
  double fraction() { return static_cast<double>(next() >> 40U) / (1U << 24U); }
  double below(int64_t limit) { return static_cast<double>(next() % static_cast<uint64_t>(limit)); }

 private:
  uint64_t next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }

  uint64_t state_;
};

/// The length of the shortest axis that the input's values index, if they index any.
std::optional<int64_t> index_limit(const Graph& graph, const Value& value, int depth = 0) {
  std::optional<int64_t> limit;
  for (const size_t consumer : value.consumers) {
    const Node& node = graph.nodes[consumer];
    std::optional<int64_t> found;
    const Value* table = graph.input_of(node, 0);
    const Value* result = graph.output_of(node, 0);
    if ((node.op.starts_with("Gather") || node.op == "ScatterElements") && graph.input_of(node, 1) == &value &&
        table != nullptr && table->dims) {
      const auto rank = std::ssize(*table->dims);
      const int64_t axis = node.integer("axis", 0);
      if (axis >= -rank && axis < rank) found = (*table->dims)[static_cast<size_t>((axis + rank) % rank)];
    } else if ((op::is_view(node.op) || node.op == "Cast") && table == &value && depth < 4 && result != nullptr) {
      found = index_limit(graph, *result, depth + 1);
    }
    if (found && *found > 0) limit = std::min(limit.value_or(*found), *found);
  }
  return limit;
}

struct Recipe {
  std::string description;
  std::function<double(size_t index, Random& random)> value;
};

Recipe constant(double value, std::string_view meaning) {
  return {fmt("{} ({})", value, meaning), [value](size_t, Random&) { return value; }};
}

struct Lengths {
  /// Of the main sequence input, and of the key-value cache.
  int64_t sequence = 1;
  int64_t cache = 0;
};

Recipe floating_recipe(const std::string& name, const Dims& dims) {
  // Without noise the voice is repeatable, so that its outputs can be compared.
  if (name == "scales" && dims == Dims{3}) {
    return {"0, 1, 0 (no noise, normal speed)", [](size_t index, Random&) { return index == 1 ? 1.0 : 0.0; }};
  }
  if (element_count(dims) == 1U && contains_any(name, {"speed", "scale", "temperature", "penalty", "step"})) {
    return constant(1, "a neutral setting");
  }
  return {"uniform from 0 to 1", [](size_t, Random& random) { return random.fraction(); }};
}

Recipe integer_recipe(const Graph& graph, const Value& input, const Dims& dims, Lengths lengths) {
  const std::string name = lower(input.name);
  if (contains_any(name, {"token_type", "segment"})) return constant(0, "one segment");
  if (is_one_of(name, {"sid", "speaker", "speaker_id", "lid"})) return constant(0, "the first speaker");
  if (is_one_of(name, {"sr", "sample_rate", "sampling_rate"})) return constant(16000, "a sample rate");
  if (name.contains("position")) {
    const auto row = static_cast<size_t>(dims.empty() ? 1 : dims.back());
    return {"positions in order",
            [row, lengths](size_t index, Random&) { return static_cast<double>(lengths.cache + (index % row)); }};
  }
  if (dims.size() <= 1 && contains_any(name, {"length", "_len"})) {
    return constant(static_cast<double>(name.contains("past") ? lengths.cache : lengths.sequence), "a length");
  }
  const auto limit = index_limit(graph, input);
  if (limit || contains_any(name, {"ids", "token"})) {
    const int64_t count = std::min(limit.value_or(kSafeTokenIds), kMostTokenIds);
    return {fmt("ids below {}", count), [count](size_t, Random& random) { return random.below(count); }};
  }
  // Never 0, which would crash an integer division. 1 is also a valid index, axis or size in most models.
  if (input.type == Element::Int64 || element_count(dims) == 1U) return constant(1, "a guess");
  const int64_t top = input.type == Element::Uint8 ? 255 : 8;
  return {fmt("uniform from 1 to {}", top), [top](size_t, Random& random) { return 1 + random.below(top); }};
}

Recipe recipe_for(const Graph& graph, const Value& input, const Dims& dims, Lengths lengths) {
  const std::string name = lower(input.name);
  if (element_count(dims) == 0U) return {"empty", nullptr};
  if (input.type == Element::String) return {"\"a\"", nullptr};
  if (!is_numeric(input.type)) return {"zeros", nullptr};
  if (name.contains("use_cache")) return constant(lengths.cache > 0 ? 1 : 0, "whether there is a cache");
  if (name.contains("padding_mask")) return constant(0, "no padding");
  if (name.contains("mask")) return constant(1, "nothing masked");
  if (input.type == Element::Bool) return constant(1, "true");
  return is_floating(input.type) ? floating_recipe(name, dims) : integer_recipe(graph, input, dims, lengths);
}

Lengths lengths_of(const Graph& graph, const std::map<std::string, Dims>& shapes) {
  Lengths lengths;
  bool found = false;
  for (const size_t index : graph.inputs) {
    const Value& input = graph.values[index];
    const auto shape = shapes.find(input.name);
    if (shape == shapes.end() || shape->second.size() < 2) continue;
    const Dims& dims = shape->second;
    if (!input.name.contains("past") && !std::exchange(found, true)) {
      // The sequence runs along the first dynamic axis after the batch.
      size_t axis = 1;
      while (input.dims && axis + 1 < dims.size() && (*input.dims)[axis] >= 0) ++axis;
      lengths.sequence = dims[axis];
    }
    if (input.name.contains("past") && !input.name.contains("encoder")) lengths.cache = dims[dims.size() - 2];
  }
  return lengths;
}

Tensor generate(const Value& input, const Dims& dims, const Recipe& recipe, uint64_t seed) {
  Tensor tensor{.name = input.name, .type = input.type, .dims = dims};
  try {
    tensor.bytes.resize(checked_byte_count(input.type, dims));
  } catch (const FormatError& error) {
    throw InputError(fmt("cannot generate input {}: {}", input.name, error.what()));
  }
  const size_t size = tensor.size();
  if (input.type == Element::String) tensor.strings.assign(size, "a");
  Random random(seed, input.name);
  for (size_t i = 0; recipe.value && i < size; ++i) tensor.set(i, recipe.value(i, random));
  return tensor;
}

/// The words that a DictVectorizer knows, or else the first few numbers or letters.
Tensor keys_for(const Graph& graph, const Value& map) {
  Tensor keys{.type = map.key_type()};
  std::vector<int64_t> numbers;
  for (const size_t consumer : map.consumers) {
    for (const Attribute& attribute : graph.nodes[consumer].attributes) {
      if (!attribute.name.ends_with("_vocabulary")) continue;
      numbers = attribute.integers;
      for (wire::Reader reader(attribute.proto); const auto field = reader.next();) {
        if (field->is_bytes(onnx::attribute::kTexts)) keys.strings.emplace_back(field->bytes);
      }
    }
  }
  if (keys.type == Element::String && keys.strings.empty()) keys.strings = {"a", "b", "c"};
  if (keys.type != Element::String && numbers.empty()) numbers = {0, 1, 2};
  keys.dims = {keys.type == Element::String ? std::ssize(keys.strings) : std::ssize(numbers)};
  if (keys.type == Element::String) return keys;
  keys = {.type = Element::Int64, .dims = keys.dims};
  for (const int64_t& key : numbers) keys.bytes.append(reinterpret_cast<const char*>(&key), sizeof(key));
  return keys;
}

class Generator {
 public:
  Generator(const Graph& graph, const std::map<std::string, Dims>& shapes)
      : graph_(graph), shapes_(shapes), lengths_(lengths_of(graph, shapes)) {}

  /// Nothing for a type that cannot be made. `description` gets how it was made.
  std::optional<Tensor> make(const Value& input, uint64_t seed, std::string& description, int depth = 0) const {
    constexpr uint64_t kElements = 3;
    if (depth > kMostCollectionNesting) return std::nullopt;
    if (input.collection == Collection::Optional) return make(input.held(), seed, description, depth + 1);
    if (input.collection == Collection::None) return plain(input, shapes_.at(input.name), seed, description);
    std::vector<Tensor> parts;
    if (input.collection == Collection::Map) parts = {keys_for(graph_, input)};
    for (uint64_t i = 0; i < (input.collection == Collection::Map ? 1 : kElements); ++i) {
      auto part = input.collection == Collection::Map ? plain(input.held(), parts[0].dims, seed, description)
                                                      : make(input.held(), seed + i, description, depth + 1);
      if (!part) return std::nullopt;
      parts.push_back(std::move(*part));
    }
    description = input.collection == Collection::Map
                      ? "a map, " + description
                      : fmt("a sequence, each of {}: {}", shape_text(parts[0].dims), description);
    return collection_of(input.name, input.collection, std::move(parts));
  }

 private:
  std::optional<Tensor> plain(const Value& input, const Dims& dims, uint64_t seed, std::string& description) const {
    if (!input.other_type.empty() || element_name(input.type) == "unknown") return std::nullopt;
    const Recipe recipe = recipe_for(graph_, input, dims, lengths_);
    description = recipe.description;
    return generate(input, dims, recipe, seed);
  }

  const Graph& graph_;
  const std::map<std::string, Dims>& shapes_;
  Lengths lengths_;
};

Element type_inside(const Tensor& value) { return value.parts.empty() ? value.type : type_inside(value.parts.back()); }

}  // namespace

Inputs make_inputs(const Graph& graph, const InputRequest& request) {
  auto given = read_input_files(request, graph);
  std::map<std::string, Dims> given_shapes;
  for (const auto& [name, input] : given) given_shapes[name] = input.tensor.dims;
  const auto shapes = choose_input_shapes(graph, request, given_shapes);
  const Generator generator(graph, shapes);

  Inputs inputs;
  std::vector<size_t> wanted = graph.inputs;
  std::ranges::copy_if(graph.replaceable, back_inserter(wanted),
                       [&](size_t index) { return given.contains(graph.values[index].name); });
  for (const size_t index : wanted) {
    const Value& input = graph.values[index];
    if (const auto file = given.find(input.name); file != given.end()) {
      if (file->second.tensor.collection == Collection::Optional) continue;
      const Tensor& tensor = inputs.tensors.emplace_back(std::move(file->second.tensor));
      inputs.used.push_back(
          {.name = input.name, .type = type_inside(tensor), .dims = tensor.dims, .file = file->second.file});
      if (file->second.unconverted) inputs.as_given[input.name] = std::move(*file->second.unconverted);
      continue;
    }
    // An optional gets a value only when the model has failed without one.
    if (input.collection == Collection::Optional && request.size_choice == 0) continue;
    std::string description;
    if (auto made = generator.make(input, request.seed, description)) {
      inputs.used.push_back({input.name, type_inside(*made), made->dims, "", description});
      inputs.tensors.push_back(std::move(*made));
    } else if (input.collection != Collection::Optional) {
      inputs.impossible.push_back(input.name);
    }
  }
  return inputs;
}

std::optional<Inputs> without_noise(Inputs inputs, std::string& change) {
  const auto scales = std::ranges::find(inputs.tensors, "scales", &Tensor::name);
  if (scales == inputs.tensors.end() || scales->dims != Dims{3} || !is_numeric_float(scales->type) ||
      (scales->get(0) == 0 && scales->get(2) == 0))
    return std::nullopt;
  for (const size_t index : {0, 2}) scales->set(index, 0);
  inputs.as_given.erase(scales->name);
  change = "the two noise levels in scales set to 0";
  return inputs;
}

std::map<std::string, int64_t> named_sizes(const Graph& graph, const std::vector<InputUsed>& used) {
  std::map<std::string, int64_t> sizes;
  for (const InputUsed& input : used) {
    const Value* value = graph.find_value(input.name);
    for (size_t axis = 0; value != nullptr && axis < std::min(value->dim_names.size(), input.dims.size()); ++axis) {
      if (!value->dim_names[axis].empty()) sizes.try_emplace(value->dim_names[axis], input.dims[axis]);
    }
  }
  return sizes;
}

Strings generated_inputs_behind(const Graph& graph, const FailingNode& node, const std::vector<InputUsed>& used) {
  Strings generated;
  for (const InputUsed& input : used) {
    if (input.file.empty()) generated.push_back(input.name);
  }
  const bool is_named = !node.name.empty() && std::ranges::contains(graph.nodes, node.name, &Node::name);

  Strings behind;
  // An operator's later inputs are its indices, shapes and settings, which are likelier to be wrong than its data.
  std::vector<size_t> queue;
  for (const Node& start : graph.nodes) {
    if (is_named ? start.name == node.name : start.op == node.op) {
      queue.insert(queue.end(), start.inputs.rbegin(), start.inputs.rend());
    }
  }
  std::unordered_set<size_t> seen;
  bool reaches_an_input = false;
  for (size_t at = 0; at < queue.size(); ++at) {
    if (queue[at] == kOmitted || !seen.insert(queue[at]).second) continue;
    const Value& value = graph.values[queue[at]];
    reaches_an_input |= value.source == Source::Input;
    if (value.source == Source::Input && has(generated, value.name)) behind.push_back(value.name);
    if (value.producer == kOmitted) continue;
    const auto& inputs = graph.nodes[value.producer].inputs;
    queue.insert(queue.end(), inputs.rbegin(), inputs.rend());
  }
  return reaches_an_input ? behind : generated;
}

}  // namespace whereran::model::inline inputs
