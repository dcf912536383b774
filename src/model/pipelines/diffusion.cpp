#include "model/pipelines/diffusion.hpp"

#include "model/inputs/files.hpp"
#include "model/pipelines/config_file.hpp"
#include "util/error.hpp"

namespace whereran::model::inline pipelines {
namespace {

constexpr int kDefaultSteps = 20;
constexpr int64_t kTokens = 77;
constexpr std::array kOrder{"text_encoder", "text_encoder_2", "unet", "vae_decoder"};

const FolderPart* find_part(const ModelFolder& folder, std::string_view name) {
  const auto part = std::ranges::find(folder.parts, name, &FolderPart::name);
  return part != folder.parts.end() && part->graph ? &*part : nullptr;
}

ConfigFile config_of(const ModelFolder& folder, std::string_view part) {
  return ConfigFile(fmt("{}/{}/config.json", folder.pipeline.folder, part));
}

/// The size that the UNet fixes for an axis of an input.
std::optional<int64_t> declared(const ModelFolder& folder, const std::string& input, size_t axis) {
  const Value* value = find_part(folder, "unet")->graph->find_value(input);
  if (value == nullptr || !value->dims || axis >= value->dims->size() || (*value->dims)[axis] <= 0) return std::nullopt;
  return (*value->dims)[axis];
}

std::optional<int64_t> text_width(const ModelFolder& folder) {
  return declared(folder, "encoder_hidden_states", 2).or_else([&] {
    return config_of(folder, "unet").size("cross_attention_dim");
  });
}

std::string family_of(const ModelFolder& folder) {
  if (find_part(folder, "text_encoder_2") != nullptr) return "Stable Diffusion XL";
  // OpenCLIP, which 2.x uses, has plain GELU.
  const bool is_2 = text_width(folder) == 1024 ||
                    (text_width(folder) != 768 && config_of(folder, "text_encoder").text("hidden_act") == "gelu");
  return is_2 ? "Stable Diffusion 2.x" : "Stable Diffusion 1.x";
}

struct Sizes {
  int64_t batch;
  /// Classifier-free guidance runs the UNet on the prompt and on an empty one.
  int64_t unet_batch;
  int64_t height;
  int64_t width;
  int64_t scale;
};

Sizes choose_sizes(const ModelFolder& folder, std::map<std::string, int64_t> dims) {
  for (const auto& [name, size] : dims) {
    if (!is_one_of(name, {"height", "width", "batch"})) {
      throw InputError(fmt("<<dims>>: a diffusion pipeline has no dimension {}", name),
                       suggest(name, {"height", "width", "batch"},
                               "give height and width in pixels, and batch in images; or <<shapes>> PART/INPUT=1x77"));
    }
    if (size < 1 || size > 1 << 20) throw InputError(fmt("<<dims>>: {} cannot be {}", name, size));
  }
  const bool is_xl = find_part(folder, "text_encoder_2") != nullptr;
  Sizes sizes{.scale = int64_t{1} << std::min<int64_t>(
                           config_of(folder, "vae_decoder").size("block_out_channels").value_or(4) - 1, 8)};
  const auto side = [&](const std::string& name, size_t axis) {
    const auto fixed = declared(folder, "sample", axis);
    const int64_t usual =
        sizes.scale * fixed.value_or(config_of(folder, "unet").size("sample_size").value_or(is_xl ? 128 : 64));
    const int64_t size = dims.try_emplace(name, usual).first->second;
    if (fixed && size != usual)
      throw InputError(fmt("<<dims>>: this pipeline was exported for a {} of {} alone", name, usual),
                       "leave it out, or export the pipeline for that size");
    if (size % sizes.scale != 0)
      throw InputError(fmt("<<dims>>: the {} must be a multiple of {}, and is {}", name, sizes.scale, size));
    return size;
  };
  sizes.height = side("height", 2);
  sizes.width = side("width", 3);
  // A UNet that is given the guidance as an input has learnt to do without the empty prompt.
  const int64_t prompts = find_part(folder, "unet")->graph->find_value("timestep_cond") != nullptr ? 1 : 2;
  const auto fixed = declared(folder, "sample", 0);
  const int64_t usual = std::max<int64_t>(fixed.value_or(1) / prompts, 1);
  sizes.batch = dims.try_emplace("batch", usual).first->second;
  if (fixed && sizes.batch != usual)
    throw InputError(fmt("<<dims>>: this pipeline was exported for a batch of {} alone", usual));
  sizes.unet_batch = fixed.value_or(prompts * sizes.batch);
  return sizes;
}

/// Empty if the input is not one that is known.
Dims unet_shape(const ModelFolder& folder, const std::string& input, const Sizes& sizes) {
  const ConfigFile config = config_of(folder, "unet");
  const bool is_xl = find_part(folder, "text_encoder_2") != nullptr;
  const int64_t rows = sizes.unet_batch;
  if (input == "sample")
    return {rows, config.size("in_channels").value_or(4), sizes.height / sizes.scale, sizes.width / sizes.scale};
  if (input == "timestep") return {1};
  if (input == "encoder_hidden_states") return {rows, kTokens, text_width(folder).value_or(is_xl ? 2048 : 768)};
  if (input == "text_embeds") return {rows, config_of(folder, "text_encoder_2").size("projection_dim").value_or(1280)};
  if (input == "time_ids") return {rows, find_part(folder, "text_encoder") != nullptr ? 6 : 5};  // 5 for XL's refiner
  if (input == "timestep_cond") return {rows, config.size("time_cond_proj_dim").value_or(256)};
  return {};
}

Dims shape_of(const ModelFolder& folder, const std::string& part, const std::string& input, const Sizes& sizes) {
  if (part == "unet") return unet_shape(folder, input, sizes);
  if (part.starts_with("text_encoder")) return {sizes.batch, kTokens};
  if (part == "vae_encoder") return {sizes.batch, 3, sizes.height, sizes.width};
  if (part != "vae_decoder") return {};
  return {sizes.batch, config_of(folder, part).size("latent_channels").value_or(4), sizes.height / sizes.scale,
          sizes.width / sizes.scale};
}

/// The size of a sample that the UNet is given outranks the default, and must agree with --dim.
void take_given_size(const ModelFolder& folder, std::map<std::string, int64_t>& dims) {
  const FolderPart& unet = *find_part(folder, "unet");
  const InputRequest& request = unet.inputs.back();
  const auto given = read_input_files(request, *unet.graph);
  Dims sample = request.shapes.contains("sample") ? request.shapes.at("sample") : Dims{};
  if (given.contains("sample")) sample = given.at("sample").tensor.dims;
  if (sample.size() != 4) return;
  const Sizes usual = choose_sizes(folder, {});
  for (const auto& [name, size] : {std::pair{"batch", std::max<int64_t>(sample[0] * usual.batch / usual.unet_batch, 1)},
                                   {"height", sample[2] * usual.scale},
                                   {"width", sample[3] * usual.scale}}) {
    if (dims.try_emplace(name, size).first->second != size)
      throw InputError(
          fmt("<<dims>> sets {} to {}, and the UNet's given sample sets it to {}", name, dims.at(name), size));
  }
}

}  // namespace

bool recognise_diffusion(ModelFolder& folder, std::optional<int> steps) {
  const FolderPart* unet = find_part(folder, "unet");
  if (unet == nullptr || find_part(folder, "vae_decoder") == nullptr ||
      unet->graph->find_value("encoder_hidden_states") == nullptr)
    return false;
  folder.pipeline.family.emplace(family_of(folder));
  folder.pipeline.steps = steps.value_or(kDefaultSteps);
  for (FolderPart& part : folder.parts)
    part.runs = part.name == "unet" ? *folder.pipeline.steps : (has(kOrder, part.name) ? 1 : 0);
  std::ranges::stable_sort(folder.parts, {},
                           [](const FolderPart& part) { return std::ranges::find(kOrder, part.name); });
  return true;
}

void add_diffusion_shapes(ModelFolder& folder, std::map<std::string, int64_t> dims) {
  if (auto size = dims.extract("batch_size")) dims.try_emplace("batch", size.mapped());
  take_given_size(folder, dims);
  const Sizes sizes = choose_sizes(folder, dims);
  if (!folder.pipeline.height)
    std::tie(folder.pipeline.height, folder.pipeline.width, folder.pipeline.batch) =
        std::tie(sizes.height, sizes.width, sizes.batch);
  for (FolderPart& part : folder.parts) {
    if (!part.graph) continue;
    InputRequest& request = part.inputs.back();
    const auto given = read_input_files(request, *part.graph);
    for (const size_t index : part.graph->inputs) {
      const Value& input = part.graph->values[index];
      Dims shape = shape_of(folder, part.name, input.name, sizes);
      if (shape.empty() || given.contains(input.name) || (input.dims && input.dims->size() != shape.size())) continue;
      for (size_t axis = 0; input.dims && axis < shape.size(); ++axis) {
        if ((*input.dims)[axis] >= 0) shape[axis] = (*input.dims)[axis];
      }
      request.shapes.try_emplace(input.name, shape);
    }
  }
}

}  // namespace whereran::model::inline pipelines
