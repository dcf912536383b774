#include "worker/generation/prompt.hpp"

#include "worker/outputs/side_runs.hpp"

namespace whereran::worker::inline generation {
namespace {

bool is_given(const TestedModel& tested, const std::string& input) {
  const auto used = std::ranges::find(tested.inputs().used, input, &InputUsed::name);
  return used != tested.inputs().used.end() && !used->file.empty();
}

bool has_chosen_length(const TestedModel& tested) {
  const InputRequest& request = tested.spec().inputs;
  const Strings& names = tested.graph().find_value("input_ids")->dim_names;
  return is_given(tested, "input_ids") || request.shapes.contains("input_ids") ||
         (names.size() > 1 && request.dims.contains(names[1]));
}

std::vector<int64_t> integers_of(const model::Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>(tensor.get(i));
  return values;
}

}  // namespace

model::Tensor resized(const model::Tensor& tensor, size_t axis, int64_t size) {
  if (axis >= tensor.dims.size() || tensor.dims[axis] == size) return tensor;
  model::Tensor result{tensor.name, tensor.type, tensor.dims};
  result.dims[axis] = size;
  try {
    result.bytes.resize(model::checked_byte_count(result.type, result.dims));
  } catch (const FormatError& error) {
    throw InputError(fmt("cannot make input {}: {}", tensor.name, error.what()));
  }
  if (tensor.bytes.empty() || result.bytes.empty()) return result;
  const auto own = static_cast<size_t>(tensor.dims[axis]);
  const size_t piece = byte_count(
      tensor.type, element_count({tensor.dims.begin() + static_cast<ptrdiff_t>(axis) + 1, tensor.dims.end()}).value());
  for (size_t i = 0; i < result.bytes.size() / piece; ++i) {
    const size_t from = (i / static_cast<size_t>(size) * own) + (i % static_cast<size_t>(size) % own);
    result.bytes.replace(i * piece, piece, tensor.bytes, from * piece, piece);
  }
  return result;
}

Prompt make_prompt(const TestedModel* encoder, const TestedModel& decoder, const protocol::GenerationOrder& order) {
  model::Tensor tokens = *find_tensor(decoder.inputs().tensors, "input_ids");
  if (tokens.dims.size() != 2 || tokens.size() == 0 || !model::is_numeric(tokens.type))
    throw InputError("<<generate>>: input_ids must have a batch of one or more rows of tokens");
  const model::Tensor* text = encoder != nullptr ? find_tensor(encoder->inputs().tensors, "input_ids") : nullptr;
  Prompt prompt{.batch = tokens.dims[0], .length = tokens.dims[1]};
  if (encoder != nullptr && !has_chosen_length(decoder)) prompt.length = 1;
  if (text == nullptr) prompt.length = order.prompt_length.value_or(prompt.length);
  for (const model::Tensor& input : encoder != nullptr ? encoder->inputs().tensors : Tensors{}) {
    if (!input.dims.empty()) prompt.batch = std::max(prompt.batch, input.dims[0]);
  }
  prompt.batch = order.batch.value_or(prompt.batch);
  prompt.shown_length = text != nullptr ? order.prompt_length.value_or(text->dims.back()) : prompt.length;
  for (const model::Tensor& input : encoder != nullptr ? encoder->inputs().tensors : Tensors{}) {
    const bool is_text = text != nullptr && input.dims == text->dims;
    prompt.for_encoder.push_back(resized(is_text ? resized(input, 1, prompt.shown_length) : input, 0, prompt.batch));
  }
  const auto fitted = [&](const model::Tensor& rows) {
    return integers_of(resized(resized(rows, 1, prompt.length), 0, prompt.batch));
  };
  prompt.tokens = fitted(tokens);
  const auto start = decoder.spec().inputs.hints.start_token;
  for (int64_t row = 0; encoder != nullptr && start && !is_given(decoder, "input_ids") && row < prompt.batch; ++row)
    prompt.tokens[static_cast<size_t>(row * prompt.length)] = *start;
  const model::Tensor* mask = find_tensor(decoder.inputs().tensors, "attention_mask");
  prompt.mask =
      mask != nullptr && mask->dims == tokens.dims ? fitted(*mask) : std::vector<int64_t>(prompt.tokens.size(), 1);
  prompt.is_given =
      !decoder.spec().inputs.files.empty() || (encoder != nullptr && !encoder->spec().inputs.files.empty());
  return prompt;
}

}  // namespace whereran::worker::inline generation
