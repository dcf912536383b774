#include "model/pipelines/generator.hpp"

#include "catalog/decoders.hpp"
#include "model/inputs/hints.hpp"
#include "model/model_file.hpp"
#include "model/pipelines/config_file.hpp"
#include "model/tensors/data_set.hpp"
#include "os/file.hpp"

namespace whereran::model::inline pipelines {
namespace {

constexpr const char* kHowToExport =
    "give a decoder that takes a key-value cache, or its folder, from `optimum-cli export onnx` with a task that ends "
    "in -with-past, or from onnxruntime-genai's model builder";

/// Optimum's names. Another precision adds an ending to each, as in decoder_model_merged_fp16.onnx.
constexpr std::string_view kMerged = "decoder_model_merged";
constexpr std::string_view kWithPast = "decoder_with_past_model";
constexpr std::string_view kFirstStep = "decoder_model";
constexpr std::string_view kEncoder = "encoder_model";

std::string first_file(const std::string& folder, const Strings& names) {
  const auto found = std::ranges::find_if(
      names, [&](const std::string& name) { return !name.empty() && os::is_file(folder + "/" + name); });
  return found == names.end() ? "" : folder + "/" + *found;
}

FolderPart read_part(const std::string& path) {
  if (identify_model(path) != ModelFormat::Onnx)
    throw InputError(fmt("<<generate>>: {} is an .ort model", path), "give the .onnx file that it was made from");
  const std::string file = os::base_name(path);
  return {file.substr(0, file.rfind('.')), path, read_onnx_model(path, "").graph};
}

void require_decoder(const FolderPart& part) {
  const Graph& graph = *part.graph;
  const auto lacks = [&](const std::string& what) {
    return InputError(fmt("<<generate>>: {} has no {}", part.path, what), kHowToExport);
  };
  if (!has(graph.input_names(), "input_ids")) throw lacks("input named input_ids");
  if (graph.find_value("logits") == nullptr) throw lacks("output named logits");
  if (std::ranges::none_of(graph.input_names(), is_growing_cache)) throw lacks("input for a key-value cache");
  for (const size_t index : graph.inputs) {
    const Value& input = graph.values[index];
    if (!is_growing_cache(input.name)) continue;
    if (std::ranges::none_of(next_cache_names(input.name),
                             [&](const auto& name) { return graph.find_value(name) != nullptr; }))
      throw lacks("output that continues " + input.name);
    if (!input.dims || input.dims->size() < 3 || (*input.dims)[input.dims->size() - 2] >= 0)
      throw lacks(fmt("free length in {}, so its cache cannot grow", input.name));
  }
}

std::vector<FolderPart> find_parts(const std::string& path) {
  std::string folder = os::is_folder(path) ? path : os::parent_folder(path);
  if (os::is_folder(path) && os::find_paths(path, "*.onnx").empty() && os::is_folder(path + "/onnx")) folder += "/onnx";
  const ConfigFile genai(folder + "/genai_config.json");
  const std::string file = os::is_folder(path) ? "" : os::base_name(path);
  std::string ending = file.empty() ? ".onnx" : "";
  for (const std::string_view stem : {kMerged, kWithPast, kFirstStep, kEncoder}) {
    if (ending.empty() && file.starts_with(stem)) ending = file.substr(stem.size());
  }
  const auto named = [&](std::string_view stem) { return fmt("{}{}", stem, ending); };
  std::string decoder = path;
  if (file.empty() || file == named(kEncoder)) {
    const Strings all = os::find_paths(folder, "*.onnx");
    decoder = first_file(folder, {genai.text("model.decoder.filename"), named(kMerged), named(kWithPast), "model.onnx",
                                  all.size() == 1 ? os::base_name(all[0]) : ""});
    if (decoder.empty())
      throw InputError(fmt("<<generate>>: {} has no decoder that takes a cache", folder), kHowToExport);
  } else if (file == named(kFirstStep) && !first_file(folder, {named(kWithPast)}).empty()) {
    decoder = first_file(folder, {named(kWithPast)});
  }
  std::vector<FolderPart> parts{read_part(decoder)};
  require_decoder(parts[0]);
  if (const std::string first = first_file(folder, {named(kFirstStep)});
      os::base_name(decoder) == named(kWithPast) && !first.empty())
    parts.insert(parts.begin(), read_part(first));
  const Strings inputs = parts[0].graph->input_names();
  if (std::ranges::none_of(inputs, is_encoder_cache)) return parts;
  const std::string encoder =
      first_file(folder, {genai.text("model.encoder.filename"), named(kEncoder), "encoder_model.onnx"});
  if (encoder.empty() || (os::base_name(parts[0].path) == named(kWithPast))) {
    throw InputError(
        fmt("<<generate>>: {} needs {} beside it", decoder, named(encoder.empty() ? kEncoder : kFirstStep)),
        "export or download the whole model into one folder");
  }
  parts.insert(parts.begin(), read_part(encoder));
  return parts;
}

/// `taken` are the inputs of the parts before, which have the first claim to a name.
InputRequest share_of(const InputRequest& all, const FolderPart& part, const Strings& taken, const Strings& others) {
  InputRequest own{.seed = all.seed, .hints = read_input_hints(part.path)};
  const Strings names = part.graph->input_names();
  for (const auto& name : others) {
    if (has(taken, name) || !has(names, name)) add_unique(own.leaves_out, name);
  }
  for (const auto& [name, dims] : all.shapes) {
    if (!has(own.leaves_out, name)) own.shapes[name] = dims;
  }
  for (const auto& [name, size] : all.dims) {
    if (has(part.graph->dim_names(), name)) own.dims[name] = size;
  }
  for (const auto& file : all.files) {
    const bool is_addressed = file.starts_with(part.name + "/") && file.contains('=') && !os::exists(file);
    if (is_addressed) std::erase(own.leaves_out, between(file, "/", "=").value_or(""));
    if (is_recording(file)) {
      if (const Strings sets = data_sets_in(file, part.path); !sets.empty()) own.files.push_back(sets[0]);
    } else if (is_addressed) {
      own.files.push_back(file.substr(part.name.size() + 1));
    } else if (os::exists(file) ? taken.empty() || !lower(file).ends_with(".npy")
                                : !file.substr(0, file.find('=')).contains('/')) {
      own.files.push_back(data_sets_for(file, part.path, "<<inputs>>")[0]);
    }
  }
  return own;
}

}  // namespace

ModelFolder read_generator(const std::string& path, const InputRequest& inputs) {
  ModelFolder result{.parts = find_parts(path)};
  result.pipeline.folder = os::is_folder(path) ? path : os::parent_folder(path);
  Strings every_input;
  Strings every_dim;
  for (const FolderPart& part : result.parts) {
    std::ranges::copy(part.graph->input_names(), back_inserter(every_input));
    for (const auto& name : part.graph->dim_names()) add_unique(every_dim, name);
  }
  for (const auto& [name, size] : inputs.dims) {
    if (!has(every_dim, name))
      throw InputError(fmt("<<dims>>: no input has a dimension named {}", name),
                       suggest(name, every_dim, "the dimensions are " + join_some(every_dim, 12)));
  }
  Strings taken;
  for (FolderPart& part : result.parts) {
    // A decoder that has only the cached steps gets its inputs from the loop.
    const bool follows_a_decoder = &part != result.parts.data() && (&part - 1)->graph->find_value("logits") != nullptr;
    part.inputs = {share_of(follows_a_decoder ? InputRequest{.seed = inputs.seed} : inputs, part, taken, every_input)};
    std::ranges::copy(part.graph->input_names(), back_inserter(taken));
  }
  return result;
}

}  // namespace whereran::model::inline pipelines
