#include "model/inputs/shapes.hpp"

#include "catalog/decoders.hpp"
#include "model/inputs/files.hpp"
#include "util/error.hpp"

namespace whereran::model::inline inputs {
namespace {

constexpr int64_t kSequenceLength = 16;
constexpr int64_t kImageSide = 224;
constexpr int64_t kLatentSide = 64;
constexpr int64_t kAudioSamples = 16000;

/// What is tried when a model fails at the usual sizes. The length is for an input's last free axis, unless it is a
/// picture, and the inner size for its other axes that have no name.
struct OtherSizes {
  int64_t length;
  int64_t inner;
  int64_t side;
};

constexpr std::array<OtherSizes, 16> kOtherSizes{{{kSequenceLength, 1, 256},
                                                  {512, 1, 320},
                                                  {256, 1, 384},
                                                  {1024, 1, 512},
                                                  {128, 1, 128},
                                                  {64, 1, 640},
                                                  {80, 1, 112},
                                                  {77, 1, 299},
                                                  {kAudioSamples, 1, 48},
                                                  {512, 16, 64},
                                                  {64, 64, 32},
                                                  {128, 80, 28},
                                                  {4, 4, 96},
                                                  {3, 3, 416},
                                                  {2, 2, 1024},
                                                  {1, 1, 768}}};

bool is_picture(const Value& value, size_t rank) {
  return rank == 4 && (is_floating(value.type) || value.type == Element::Uint8) &&
         !contains_any(lower(value.name), {"mask", "past", "cache"});
}

std::optional<int64_t> size_from_hints(const InputHints& hints, const Value& value, size_t axis, size_t rank) {
  const std::string input = lower(value.name);
  const auto by_axis = [&](std::initializer_list<std::optional<int64_t>> sizes) {
    return sizes.size() == rank ? *(sizes.begin() + axis) : std::nullopt;
  };
  if (is_cache_input(input)) {
    return by_axis({std::nullopt, hints.cache_heads, is_encoder_cache(input) ? hints.encoder_frames : std::nullopt,
                    hints.head_size});
  }
  if (input == "encoder_hidden_states") return by_axis({std::nullopt, hints.encoder_frames, hints.hidden_size});
  if (input == "inputs_embeds") return by_axis({std::nullopt, std::nullopt, hints.hidden_size});
  if (is_one_of(input, {"input_features", "audio_features"}))
    return by_axis({std::nullopt, hints.mel_bins, hints.mel_frames});
  if (input == "pixel_values") return by_axis({std::nullopt, hints.channels, hints.height, hints.width});
  return std::nullopt;
}

/// In place of `usual`, which is a guess.
int64_t other_size(const OtherSizes& sizes, const Value& value, size_t axis, int64_t usual) {
  const Dims& declared = value.dims.value();
  if (is_picture(value, declared.size())) return usual > 3 ? sizes.side : usual;
  if (usual <= 1) return usual;
  const bool is_last = axis + 1 == declared.size();
  return is_last || !value.dim_names[axis].empty() ? sizes.length : sizes.inner;
}

/// The tensors inside any collections.
Value innermost(Value value) {
  for (int depth = 0; value.collection != Collection::None && depth < kMostCollectionNesting; ++depth)
    value = value.held();
  return value;
}

bool is_decoder_cache(const std::string& input) {
  return contains_any(input, {"past", "cache"}) && !contains_any(input, {"encoder", "cross"});
}

/// The size that a weight next to the input fixes for one of its axes.
std::optional<int64_t> size_from_weights(const Graph& graph, const Value& input, size_t axis, size_t rank) {
  for (const size_t consumer : input.consumers) {
    const Node& node = graph.nodes[consumer];
    const Value* weight = graph.input_of(node, 1);
    if (graph.input_of(node, 0) != &input || weight == nullptr || weight->source != Source::Constant) continue;
    const Dims dims = weight->dims.value_or(Dims{});
    if (dims.size() < 2 || !element_count(dims)) continue;
    if (node.op == "Conv" && axis == 1) return dims[1] * std::clamp<int64_t>(node.integer("group", 1), 1, 1 << 20);
    if (node.op == "MatMul" && axis + 1 == rank) return dims[dims.size() - 2];
    if (node.op == "Gemm" && axis == 1 && node.integer("transA", 0) == 0)
      return dims[node.integer("transB", 0) != 0 ? 1 : 0];
  }
  return std::nullopt;
}

/// Through a few nodes at most, none of which could have made the signal from something else.
bool feeds_stft(const Graph& graph, const Value& value, int depth = 0) {
  constexpr int kMostSteps = 6;
  const auto leads_there = [&](size_t index) {
    const Node& node = graph.nodes[index];
    if (node.op == "STFT") return true;
    return !op::is_product(node.op) && !op::reads_only_shape(node.op) && node.outputs.size() == 1 &&
           node.outputs[0] != kOmitted && graph.input_of(node, 0) == &value &&
           feeds_stft(graph, graph.values[node.outputs[0]], depth + 1);
  };
  return depth < kMostSteps && std::ranges::any_of(value.consumers, leads_there);
}

/// `so_far` holds the sizes of the axes before this one. `has_stft`: the input is a signal that an STFT cuts into
/// frames.
int64_t default_size(const Value& value, const std::string& dim_name, const Dims& so_far, size_t rank, bool has_stft) {
  const std::string input = lower(value.name);
  const std::string dim = lower(dim_name);
  const size_t axis = so_far.size();
  if (dim.contains("batch")) return 1;
  if (dim.contains("past") || (is_decoder_cache(input) && rank >= 3 && axis + 2 == rank)) return 0;
  if (input == "input_features" && rank == 3 && axis > 0) return axis == 1 ? 80 : 3000;  // Whisper's fixed window
  if (axis + 1 == rank && is_floating(value.type) && rank <= 3 &&
      (contains_any(input, {"audio", "wav", "input_values", "pcm"}) || dim.contains("samples"))) {
    return kAudioSamples;
  }
  if (axis == 1 && is_floating(value.type) && rank <= 3 && (has_stft || dim.contains("samples"))) return kAudioSamples;
  if (contains_any(dim, {"seq", "len", "token", "time", "frame"})) return kSequenceLength;
  if (dim.contains("channel")) return 3;
  if (axis == 0) return rank == 1 && !contains_any(input, {"len", "sid", "time", "speed"}) ? kSequenceLength : 1;
  if (rank == 4 && is_floating(value.type) && !input.contains("mask") && !contains_any(input, {"past", "cache"})) {
    const bool channels_last = value.dims && (value.dims->back() == 3 || value.dims->back() == 1);
    if (axis == 1 && !channels_last) return 3;
    return axis > 1 && so_far[1] == 4 ? kLatentSide : kImageSide;
  }
  return rank == 4 && value.type == Element::Uint8 ? kImageSide : kSequenceLength;
}

class Chooser {
 public:
  Chooser(const Graph& graph, const InputRequest& request) : graph_(graph), request_(request), sizes_(request.dims) {
    const Strings names = graph.dim_names();
    for (const auto& [name, size] : request.dims) {
      if (has(names, name)) continue;
      throw InputError(fmt("<<dims>>: no input of the model has a dimension named {}", name),
                       suggest(name, names,
                               names.empty() ? "its dimensions have no names: use <<shapes>> INPUT=1x3x224x224"
                                             : "its dimensions are " + join_some(names, 12)));
    }
  }

  void fix(const Value& input, const Dims& dims, const std::string& origin) {
    if (input.collection != Collection::None) return;
    require_fitting_shape(input, dims, origin);
    if (const auto earlier = shapes_.find(input.name); earlier != shapes_.end() && earlier->second != dims) {
      throw InputError(fmt("<<shapes>> and <<inputs>> disagree about the shape of {}", input.name));
    }
    shapes_[input.name] = dims;
    for (size_t axis = 0; axis < input.dim_names.size(); ++axis) {
      const std::string& name = input.dim_names[axis];
      if (const auto asked = request_.dims.find(name); asked != request_.dims.end() && asked->second != dims[axis]) {
        throw InputError(fmt("<<dims>> sets {} to {}, and {} sets it to {}", name, asked->second, origin, dims[axis]));
      }
      if (!name.empty()) sizes_.try_emplace(name, dims[axis]);
    }
  }

  /// A decoder's mask covers the cache and the new tokens, so masks come last.
  std::map<std::string, Dims> finish() {
    for (const bool masks : {false, true}) {
      for (const size_t index : graph_.inputs) {
        const Value& input = graph_.values[index];
        if (lower(input.name).contains("mask") != masks) continue;
        if (!shapes_.contains(input.name))
          shapes_[input.name] = input.collection == Collection::None ? choose(input) : choose(innermost(input));
        note_lengths(input, shapes_[input.name]);
      }
    }
    return std::move(shapes_);
  }

 private:
  void note_lengths(const Value& input, const Dims& dims) {
    const std::string name = lower(input.name);
    if (name.contains("input_ids") && !dims.empty()) new_tokens_ = dims.back();
    if (name.contains("inputs_embeds") && dims.size() == 3) new_tokens_ = dims[1];
    if (is_decoder_cache(name) && dims.size() >= 3) cached_tokens_ = dims[dims.size() - 2];
  }

  Dims choose(const Value& input) {
    if (!input.dims) return {1};
    const size_t rank = input.dims->size();
    Dims dims;
    for (size_t axis = 0; axis < rank; ++axis) {
      const std::string& name = input.dim_names[axis];
      const auto known = sizes_.find(name);
      int64_t size = (*input.dims)[axis];
      if (size < 0 && known != sizes_.end()) size = known->second;
      if (size < 0 && lower(input.name).contains("mask") && axis > 0 && axis + 1 == rank &&
          (contains_any(lower(name), {"past", "total"}) || (name.empty() && !input.name.contains("encoder")))) {
        size = cached_tokens_ + new_tokens_;
      }
      if (size < 0) size = size_from_weights(graph_, input, axis, rank).value_or(-1);
      // The settings beside a model may be another model's.
      if (size < 0 && request_.size_choice != 1) size = size_from_hints(request_.hints, input, axis, rank).value_or(-1);
      if (size < 0) {
        size = default_size(input, name, dims, rank, feeds_stft(graph_, input));
        if (request_.size_choice > 1 && request_.size_choice < size_choices())
          size = other_size(kOtherSizes.at(static_cast<size_t>(request_.size_choice - 2)), input, axis, size);
      }
      if (!name.empty()) sizes_[name] = size;
      dims.push_back(size);
    }
    return dims;
  }

  const Graph& graph_;
  const InputRequest& request_;
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, Dims> shapes_;
  int64_t new_tokens_ = kSequenceLength;
  int64_t cached_tokens_ = 0;
};

}  // namespace

int size_choices() { return static_cast<int>(kOtherSizes.size()) + 2; }

std::map<std::string, Dims> choose_input_shapes(const Graph& graph, const InputRequest& request,
                                                const std::map<std::string, Dims>& given) {
  Chooser chooser(graph, request);
  for (const auto& [name, dims] : given) chooser.fix(require_input(graph, name, "<<inputs>>"), dims, "<<inputs>>");
  for (const auto& [name, dims] : request.shapes)
    chooser.fix(require_input(graph, name, "<<shapes>>"), dims, "<<shapes>>");
  return chooser.finish();
}

}  // namespace whereran::model::inline inputs
