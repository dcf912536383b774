#include "model/inputs/hints.hpp"

#include "model/pipelines/config_file.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::model::inline inputs {
namespace {

std::vector<ConfigFile> files_beside(const std::string& model) {
  std::string folder = os::parent_folder(model);
  if (os::base_name(os::absolute_path(folder)) == "onnx" && !os::is_file(folder + "/config.json")) folder += "/..";
  std::vector<ConfigFile> files;
  for (const char* name : {"preprocessor_config", "config", "genai_config", "generation_config"}) {
    try {
      files.emplace_back(fmt("{}/{}.json", folder, name));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return files;
}

}  // namespace

InputHints read_input_hints(const std::string& model) {
  const std::vector<ConfigFile> files = files_beside(model);
  const auto first = [&](std::initializer_list<const char*> keys) -> std::optional<int64_t> {
    for (const char* key : keys) {
      for (const ConfigFile& file : files) {
        if (const auto number = file.number(key)) return number;
      }
    }
    return std::nullopt;
  };
  const auto size = [&](std::initializer_list<const char*> keys) {
    const auto number = first(keys);
    return number > 0 ? number : std::nullopt;
  };
  InputHints hints{
      .hidden_size = size({"d_model", "hidden_size", "n_embd", "model.decoder.hidden_size"}),
      .cache_heads = size({"num_key_value_heads", "model.decoder.num_key_value_heads", "decoder_attention_heads",
                           "num_attention_heads", "num_heads", "n_head"}),
      .head_size = size({"head_dim", "model.decoder.head_size", "d_kv"}),
      .mel_bins = size({"num_mel_bins", "feature_size"}),
      .mel_frames = size({"nb_max_frames"}),
      .encoder_frames = size({"max_source_positions"}),
      .channels = size({"num_channels", "vision_config.num_channels"}),
      .height = size({"crop_size.height", "crop_size", "size.height", "image_size", "vision_config.image_size"}),
      .width = size({"crop_size.width", "crop_size", "size.width", "image_size", "vision_config.image_size"}),
      .start_token = first({"decoder_start_token_id", "model.decoder_start_token_id"})};
  const auto heads = size({"decoder_attention_heads", "num_attention_heads", "num_heads", "n_head"});
  if (!hints.head_size && hints.hidden_size && heads) hints.head_size = *hints.hidden_size / *heads;
  if (!hints.mel_frames && hints.encoder_frames) hints.mel_frames = 2 * *hints.encoder_frames;
  return hints;
}

}  // namespace whereran::model::inline inputs
