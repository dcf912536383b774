#include "worker/generation/loop.hpp"

#include "catalog/decoders.hpp"
#include "protocol/channel.hpp"
#include "util/units.hpp"
#include "worker/generation/prompt.hpp"
#include "worker/ort/binding.hpp"
#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline generation {
namespace {

/// What one run hands to later ones, by the name of the input that takes it.
using Carried = std::map<std::string, OrtHandle<OrtValue>>;

/// One session's runs in the loop. All that can be is worked out before the first.
class StepRunner {
 public:
  /// It takes what the runners before it have put into `carried`. `wanted` are the inputs of later runs that its
  /// outputs may be for.
  StepRunner(const LoadedPart& part, const Strings& wanted, Carried& carried)
      : part_(part), ort_(part.tested.ort()), binding_(nullptr, ort_.api().ReleaseIoBinding) {
    for (const model::Tensor& input : part.tested.inputs().tensors) {
      const auto source = carried.find(input.name);
      if (source == carried.end()) continue;
      carried_names_.push_back(input.name.c_str());
      sources_.push_back(&source->second);
    }
    const std::vector<const char*>& outputs = part.session.output_names();
    const auto ask_for = [&](const std::string& output, const std::string& input) {
      const auto found = std::ranges::find(outputs, output);
      if (found == outputs.end() || has(output_names_, *found)) return;
      output_names_.push_back(*found);
      output_places_.push_back(static_cast<size_t>(found - outputs.begin()));
      targets_.push_back(&carried.try_emplace(input, nullptr, ort_.api().ReleaseValue).first->second);
    };
    ask_for("logits", "logits");
    const bool is_encoder = output_names_.empty();
    for (const auto& input : wanted) {
      if (is_encoder && input == "encoder_hidden_states") ask_for(outputs.at(0), input);
      for (const auto& output : is_cache_input(input) ? next_cache_names(input) : Strings{}) ask_for(output, input);
    }
  }

  [[nodiscard]] const LoadedPart& part() const { return part_; }
  [[nodiscard]] bool is_carried(const std::string& input) const { return has(carried_names_, input); }

  /// From here on, all its outputs but the logits stay where the session makes them. Returns the device's name.
  OrtResult<std::string> keep_outputs_on_device() {
    auto places = OutputPlaces::of(ort_, part_.session, part_.tested.accelerators().at(0));
    if (!places) return std::unexpected(places.error());
    places_ = std::move(*places);
    ort_.must(ort_.api().CreateIoBinding(part_.session.handle(), std::out_ptr(binding_)));
    return places_->device_name(ort_);
  }

  OrtResult<void> run(const Feed& feed) {
    std::vector<const char*> names = feed.names();
    std::vector<const OrtValue*> values = feed.values();
    names.insert(names.end(), carried_names_.begin(), carried_names_.end());
    for (const auto* source : sources_) values.push_back(source->get());
    std::vector<OrtValue*> outputs(targets_.size());
    auto ran = binding_ ? run_bound(names, values, outputs)
                        : ort_.result_of(ort_.api().Run(part_.session.handle(), part_.session.run_options(),
                                                        names.data(), values.data(), values.size(),
                                                        output_names_.data(), output_names_.size(), outputs.data()));
    for (size_t i = 0; i < outputs.size(); ++i) targets_[i]->reset(outputs[i]);
    return ran;
  }

 private:
  OrtResult<void> run_bound(const std::vector<const char*>& names, const std::vector<const OrtValue*>& values,
                            std::vector<OrtValue*>& outputs) const {
    const OrtApi& api = ort_.api();
    OrtIoBinding* binding = binding_.get();
    OrtResult<void> done;
    api.ClearBoundOutputs(binding);
    for (size_t i = 0; done && i < names.size(); ++i)
      done = ort_.result_of(api.BindInput(binding, names[i], values[i]));
    for (size_t i = 0; done && i < outputs.size(); ++i) {
      const bool is_read = std::string_view(output_names_[i]) == "logits";
      done = ort_.result_of(api.BindOutputToDevice(binding, output_names_[i],
                                                   is_read ? places_->host.get() : places_->each[output_places_[i]]));
    }
    if (done) done = ort_.result_of(api.SynchronizeBoundInputs(binding));
    if (done) done = ort_.result_of(api.RunWithBinding(part_.session.handle(), part_.session.run_options(), binding));
    if (!done) return done;
    OrtValue** made = nullptr;
    size_t count = 0;
    ort_.must(api.GetBoundOutputValues(binding, ort_.allocator(), &made, &count));
    outputs.assign(made, made + count);
    return ort_.result_of(api.AllocatorFree(ort_.allocator(), static_cast<void*>(made)));
  }

  const LoadedPart& part_;
  const Ort& ort_;
  std::vector<const char*> carried_names_;
  std::vector<const OrtHandle<OrtValue>*> sources_;
  std::vector<const char*> output_names_;
  std::vector<size_t> output_places_;
  std::vector<OrtHandle<OrtValue>*> targets_;
  std::optional<OutputPlaces> places_;
  OrtHandle<OrtIoBinding> binding_;
};

/// -1 if it is not finite. A NaN in a model's state reaches the first logit too, which then stays the largest.
template <typename Number>
int64_t place_of_largest(const void* data, size_t first, size_t count) {
  const Number* row = static_cast<const Number*>(data) + first;
  const Number* largest = std::max_element(row, row + count);
  return std::isfinite(static_cast<float>(*largest)) ? largest - row : -1;
}

/// The tokens so far, and the inputs that follow from them.
class Sequences {
 public:
  explicit Sequences(const Prompt& prompt) : prompt_(prompt), newest_(prompt.tokens), masks_(prompt.batch) {
    for (size_t i = 0; i < prompt.mask.size(); ++i) masks_[i / prompt.length].push_back(prompt.mask[i]);
  }

  /// All that the runner does not carry over from earlier runs.
  [[nodiscard]] Tensors inputs_for(const StepRunner& runner) const {
    Tensors inputs;
    for (const model::Tensor& own : runner.part().tested.inputs().tensors) {
      if (!runner.is_carried(own.name)) inputs.push_back(input_like(own));
    }
    return inputs;
  }

  /// Appends each row's likeliest token, and returns the first row's. Negative if a row has no likeliest.
  int64_t choose(const Ort& ort, OrtValue* logits) {
    const model::Value form = form_of(ort, logits);
    const Dims& dims = form.dims.value();
    const auto batch = static_cast<size_t>(prompt_.batch);
    if (dims.size() < 2 || dims[0] != prompt_.batch || has(dims, 0) ||
        (form.type != Element::Float32 && form.type != Element::Float16))
      throw InputError(fmt("<<generate>>: the logits are {} {}, and not float32 or float16 rows",
                           element_name(form.type), shape_text(dims)));
    void* data = nullptr;
    ort.must(ort.api().GetTensorMutableData(logits, &data));
    const auto words = static_cast<size_t>(dims.back());
    const size_t row_size = element_count(dims).value() / batch;
    newest_.resize(batch);
    for (size_t row = 0; row < batch; ++row) {
      const auto largest = form.type == Element::Float32 ? place_of_largest<float> : place_of_largest<_Float16>;
      newest_[row] = largest(data, ((row + 1) * row_size) - words, words);
      masks_[row].push_back(1);
    }
    is_cached_ = true;
    return has(newest_, -1) ? -1 : newest_[0];
  }

 private:
  [[nodiscard]] model::Tensor input_like(const model::Tensor& own) const {
    const int64_t batch = prompt_.batch;
    const int64_t fresh = std::ssize(newest_) / batch;
    const int64_t total = std::ssize(masks_[0]);
    const auto filled = [&](Dims dims, const auto& value_at) {
      model::Tensor tensor{own.name, own.type, std::move(dims)};
      const size_t size = tensor.size();
      tensor.bytes.resize(byte_count(own.type, size));
      for (size_t i = 0; i < size; ++i) tensor.set(i, static_cast<double>(value_at(static_cast<int64_t>(i))));
      return tensor;
    };
    const auto position = [&](int64_t i) {
      const auto row = std::span(masks_[i / fresh]).first(total - fresh + (i % fresh));
      return std::ssize(row) - std::ranges::count(row, 0);
    };
    if (own.name == "input_ids") return filled({batch, fresh}, [&](int64_t i) { return newest_[i]; });
    if (own.name == "position_ids") return filled({batch, fresh}, position);
    if (own.name == "cache_position") return filled({fresh}, [&](int64_t i) { return total - fresh + i; });
    if (own.name == "use_cache_branch") return filled(own.dims, [&](int64_t) { return is_cached_; });
    if (own.name == "token_type_ids") return filled({batch, fresh}, [](int64_t) { return 0; });
    if (is_one_of(own.name, {"attention_mask", "decoder_attention_mask"}))
      return filled({batch, total}, [&](int64_t i) { return masks_[i / total][i % total]; });
    if (const model::Tensor* mask = find_tensor(prompt_.for_encoder, "attention_mask");
        mask != nullptr && own.name == "encoder_attention_mask")
      return filled(mask->dims, [&](int64_t i) { return mask->get(i); });
    if (!is_cache_input(own.name)) return own;
    Dims empty = own.dims;
    std::tie(empty.front(), empty.at(empty.size() - 2)) = std::pair(batch, 0);
    return {own.name, own.type, empty};
  }

  const Prompt& prompt_;
  /// The tokens that the next step takes.
  std::vector<int64_t> newest_;
  std::vector<std::vector<int64_t>> masks_;
  bool is_cached_ = false;
};

uint64_t cache_bytes(const Ort& ort, const Carried& carried) {
  uint64_t bytes = 0;
  for (const auto& [name, value] : carried) {
    if (!is_cache_input(name) || !value) continue;
    const model::Value form = form_of(ort, value.get());
    bytes += byte_count(form.type, element_count(form.dims.value()).value_or(0));
  }
  return bytes;
}

}  // namespace

std::expected<protocol::Generated, LoopFailure> generate(const std::vector<LoadedPart>& parts,
                                                         const protocol::GenerationOrder& order, CachePlace place) {
  constexpr double kHeartbeatMilliseconds = 200;
  const Ort& ort = parts[0].tested.ort();
  const size_t first = has(parts[0].session.output_names(), std::string_view("logits")) ? 0 : 1;
  const size_t last = parts.size() - 1;
  const Prompt prompt = make_prompt(first > 0 ? &parts[0].tested : nullptr, parts.at(first).tested, order);
  const Strings cached_inputs = parts[last].tested.graph().input_names();
  const Strings from_encoder = parts[first].tested.graph().input_names();
  Strings growing = cached_inputs;
  std::erase_if(growing, std::not_fn(is_growing_cache));

  Carried carried;
  std::optional<StepRunner> encoder;
  if (first > 0) encoder.emplace(parts[0], from_encoder, carried);
  StepRunner first_step(parts[first], cached_inputs, carried);
  // In a cached step, a merged decoder returns an empty stand-in for each cache of the encoder.
  StepRunner cached_step(parts[last], growing, carried);
  protocol::Generated result{prompt.shown_length, prompt.batch, prompt.is_given};
  for (StepRunner* runner : {encoder ? &*encoder : nullptr, &first_step, &cached_step}) {
    if (runner == nullptr || place == CachePlace::Host) continue;
    const auto device = runner->keep_outputs_on_device();
    if (!device) return std::unexpected(LoopFailure{last, device.error()});
    result.device = *device;
  }

  Sequences sequences(prompt);
  protocol::channel::send_step(Step::Running);
  os::Stopwatch silence;
  os::Stopwatch time;
  if (encoder) {
    if (const auto ran = encoder->run(Feed(ort, prompt.for_encoder)); !ran)
      return std::unexpected(LoopFailure{0, ran.error()});
    if (place == CachePlace::Host) result.encoder_ms = time.milliseconds();
  }
  for (int64_t token = 0; token < order.tokens; ++token) {
    StepRunner& runner = token == 0 ? first_step : cached_step;
    const Tensors inputs = sequences.inputs_for(runner);
    if (const auto ran = runner.run(Feed(ort, inputs)); !ran)
      return std::unexpected(LoopFailure{token == 0 ? first : last, ran.error(), token});
    if (result.tokens.emplace_back(sequences.choose(ort, carried.at("logits").get())) < 0)
      return std::unexpected(
          LoopFailure{token == 0 ? first : last, {.message = "the logits are NaN or infinite"}, token});
    result.token_ms.push_back(time.milliseconds());
    if (silence.milliseconds() > kHeartbeatMilliseconds) {
      protocol::channel::send_step(Step::Running);
      silence = {};
    }
    time = {};
  }
  result.cache_bytes = cache_bytes(ort, carried);
  return result;
}

}  // namespace whereran::worker::inline generation
