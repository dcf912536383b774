#include "model/pipelines/folder.hpp"

#include <functional>

#include "model/inputs/files.hpp"
#include "model/inputs/hints.hpp"
#include "model/model_file.hpp"
#include "model/pipelines/diffusion.hpp"
#include "model/tensors/data_set.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::model::inline pipelines {
namespace {

using NamesOf = Strings (Graph::*)() const;

/// Calls `give` for each part that has the name, or for the one that it starts with.
void hand_out(std::vector<FolderPart>& parts, const std::string& name, NamesOf names_of, std::string_view flag,
              const std::function<void(InputRequest&, const std::string& own_name)>& give) {
  Strings known;
  bool is_taken = false;
  for (FolderPart& part : parts) {
    const bool is_addressed = name.starts_with(part.name + "/");
    const Strings names = part.graph ? std::invoke(names_of, *part.graph) : Strings{};
    for (const auto& own : names) add_unique(known, own);
    if (!is_addressed && !has(names, name)) continue;
    give(part.inputs.back(), is_addressed ? name.substr(part.name.size() + 1) : name);
    is_taken = true;
  }
  if (!is_taken)
    throw InputError(fmt("{}: no model in the folder has {}", flag, name),
                     suggest(name, known, "they have " + join_some(known, 12)));
}

/// A recording gives each part its first data set.
void hand_out_files(std::vector<FolderPart>& parts, const std::string& argument) {
  if (const size_t equals = argument.find('='); equals != std::string::npos && !os::exists(argument)) {
    return hand_out(
        parts, argument.substr(0, equals), &Graph::input_names, "<<inputs>>",
        [&](InputRequest& own, const std::string& name) { own.files.push_back(name + argument.substr(equals)); });
  }
  bool is_taken = false;
  for (FolderPart& part : parts) {
    const Strings sets = data_of_part(argument, part.name, part.path);
    if (!sets.empty()) part.inputs.back().files.push_back(sets[0]);
    is_taken |= !sets.empty();
  }
  if (is_taken) return;
  throw InputError(
      fmt("<<inputs>>: {} {}", argument,
          os::exists(argument) ? "does not say which model it is for" : "does not exist"),
      fmt("give a folder that holds {0} or {0}.npz, as `whereran watch --record` writes; or PART/INPUT=FILE.npy",
          parts[0].name));
}

/// Parts with alike names, such as a decoder and its merged form, may take other inputs.
bool takes_inputs_of(const std::string& data_set, const std::string& model) {
  if (identify_model(model) != ModelFormat::Onnx) return true;
  Strings recorded;
  for (const auto& file : os::find_paths(data_set, "input_*.pb")) {
    for (const Tensor& input : read_tensor_file(file, "<<inputs>>")) recorded.push_back(input.name);
  }
  return std::ranges::is_permutation(recorded, read_onnx_model(model, "").graph.input_names());
}

Strings sets_of_original(const std::string& recording, const std::string& model) {
  Strings originals = recorded_originals(recording, model);
  std::ranges::stable_sort(originals, std::greater(), &std::string::size);
  for (const auto& original : originals) {
    if (Strings sets = data_sets_in(original, model); takes_inputs_of(sets.at(0), model)) return sets;
  }
  return {};
}

}  // namespace

Strings data_of_part(const std::string& folder, const std::string& name, const std::string& model) {
  if (Strings sets = is_recording(folder) ? data_sets_in(folder, model) : Strings{}; !sets.empty()) return sets;
  for (const char* ending : {"", ".npz"}) {
    const std::string path = fmt("{}/{}{}", folder, name, ending);
    if (os::exists(path)) return data_sets_for(path, model, "<<inputs>>");
  }
  return sets_of_original(folder, model);
}

std::map<std::string, std::string> list_models(const std::string& folder) {
  Strings paths;
  for (const char* pattern : {"*.[oO][nN][nN][xX]", "*.[oO][rR][tT]", "*/*.[oO][nN][nN][xX]", "*/*.[oO][rR][tT]"}) {
    for (const auto& path : os::find_paths(folder, pattern)) {
      if (!os::is_folder(path)) paths.push_back(path);
    }
  }
  if (paths.empty())
    throw InputError(fmt("{} is a folder with no model in it or in its direct subfolders", folder),
                     "give an .onnx or .ort file, or a folder of them");
  constexpr size_t kMostParts = 64;
  if (paths.size() > kMostParts) {
    throw InputError(fmt("{} holds {} models, and a pipeline may have {}", folder, paths.size(), kMostParts),
                     "give one of them, or a folder with fewer");
  }
  std::map<std::string, std::string> models;
  for (const auto& path : paths) {
    std::string file = path.substr(folder.size());
    file.erase(0, file.find_first_not_of('/'));
    std::string name = file.substr(0, file.rfind('.'));
    if (name.ends_with("/model")) name = os::parent_folder(name);
    models[models.contains(name) ? file : name] = path;
  }
  return models;
}

ModelFolder read_folder(const std::string& folder, const std::vector<InputRequest>& shapes, std::optional<int> steps) {
  ModelFolder result{.pipeline = {.folder = folder}};
  std::vector<FolderPart>& parts = result.parts;
  for (const auto& [name, path] : list_models(folder)) {
    parts.push_back({name, path});
    if (identify_model(path) == ModelFormat::Onnx) parts.back().graph = read_onnx_model(path, "").graph;
  }
  const bool is_diffusion = recognise_diffusion(result, steps);
  if (steps && !is_diffusion)
    throw InputError(fmt("<<steps>>: {} is not a Stable Diffusion pipeline", folder),
                     "such a pipeline has unet/model.onnx and vae_decoder/model.onnx");
  for (InputRequest request : shapes) {
    for (FolderPart& part : parts) part.inputs.push_back({.seed = request.seed, .hints = read_input_hints(part.path)});
    for (const auto& argument : request.files) hand_out_files(parts, argument);
    for (const auto& [name, dims] : request.shapes)
      hand_out(parts, name, &Graph::input_names, "<<shapes>>",
               [&](InputRequest& own, const std::string& input) { own.shapes[input] = dims; });
    if (is_diffusion) add_diffusion_shapes(result, std::exchange(request.dims, {}));
    for (const auto& [name, size] : request.dims)
      hand_out(parts, name, &Graph::dim_names, "<<dims>>",
               [&](InputRequest& own, const std::string& dim) { own.dims[dim] = size; });
  }
  return result;
}

}  // namespace whereran::model::inline pipelines
