#include "gate/manifest.hpp"

#include <filesystem>

#include "evidence/settings.hpp"
#include "gate/digest.hpp"
#include "gate/toml_table.hpp"
#include "model/inputs.hpp"
#include "model/model_file.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/folder.hpp"
#include "util/names.hpp"

namespace whereran {
namespace {

constexpr int64_t kManifestFormat = 1;
constexpr const char* kBuildAgain = "`whereran prebuild` writes it anew";

constexpr std::array<std::pair<const char*, std::string EngineKey::*>, 5> kKeyTexts{
    {{"sha256", &EngineKey::sha256},
     {"onnxruntime", &EngineKey::runtime},
     {"gpu", &EngineKey::gpu},
     {"gpu_architecture", &EngineKey::gpu_architecture},
     {"cpu_instructions", &EngineKey::cpu_instructions}}};
constexpr std::array<std::pair<const char*, Dims ShapeRange::*>, 3> kBounds{
    {{"min", &ShapeRange::min}, {"opt", &ShapeRange::opt}, {"max", &ShapeRange::max}}};

std::string table_text(const char* name, const Options& values) {
  std::string text = fmt("\n[{}]\n", name);
  for (const auto& [key, value] : values) text += fmt("{} = {}\n", toml_text(key), toml_text(value));
  return text;
}

Options read_table(const TomlTable& root, const char* name) {
  Options values;
  if (const auto table = root.table(name)) {
    for (const auto& key : table->keys()) values[key] = table->text(key).value_or("");
  }
  return values;
}

void take_defaults(const Manifest& manifest, CheckRequest& request) {
  if (request.providers.empty()) {
    const Options own = tweaks_in(request);
    std::vector<Tweak> tweaks;
    for (const auto& id : manifest.key.providers) request.providers.push_back({id});
    for (const auto& [name, value] : manifest.key.options) {
      if (!own.contains(name)) tweaks.push_back(Tweak::named(name, value));
    }
    request = tweaked(std::move(request), tweaks);
  }
  InputRequest& inputs = request.inputs;
  if (!inputs.shapes.empty() || !inputs.files.empty()) return;
  std::vector<InputUsed> usual;
  for (const ShapeRange& range : manifest.shapes) {
    usual.push_back({.name = range.input, .dims = range.opt});
    if (inputs.dims.empty()) inputs.shapes[range.input] = range.opt;
  }
  if (!inputs.dims.empty() && identify_model(request.model) == ModelFormat::Onnx)
    inputs.dims.merge(named_sizes(read_onnx_model(request.model, "").graph, usual));
}

}  // namespace

std::string manifest_path(const std::string& folder) { return fmt("{}/{}", folder, kManifestFile); }

std::string from_folder(const std::string& folder, const std::string& relative) {
  const std::string path = relative.starts_with('/') ? relative : folder + "/" + relative;
  const std::string plain = std::filesystem::path(path).lexically_normal();
  return real_path(plain) == real_path(path) ? plain : path;
}

std::string manifest_text(const Manifest& manifest) {
  std::string text =
      fmt("# Written by `whereran prebuild`: what is in this folder, and what it was built for.\n"
          "format = {}\nkind = {}\nsource = {}\nproviders = {}\n",
          kManifestFormat, toml_text(name_of(manifest.kind)), toml_text(manifest.source),
          toml_list(manifest.key.providers));
  for (const auto& [key, field] : kKeyTexts) {
    if (!(manifest.key.*field).empty()) text += fmt("{} = {}\n", key, toml_text(manifest.key.*field));
  }
  if (!manifest.pipeline.empty()) text += fmt("pipeline = {}\n", toml_text(manifest.pipeline));
  if (!manifest.has_profile) text += "profile = \"learnt\"\n";
  text += table_text("libraries", manifest.key.libraries) + table_text("options", manifest.key.options);
  for (const ShapeRange& range : manifest.shapes) {
    text += fmt("\n[[shape]]\ninput = {}\n", toml_text(range.input));
    for (const auto& [key, field] : kBounds) {
      Strings sizes;
      for (const int64_t size : range.*field) sizes.push_back(std::to_string(size));
      text += fmt("{} = [{}]\n", key, join(sizes));
    }
  }
  // So that one that was cut short is not taken for a smaller one.
  return text + table_text("files", manifest.files) + fmt("\n[end]\nfiles = {}\n", manifest.files.size());
}

Manifest read_manifest(const std::string& folder) {
  const std::string path = manifest_path(folder);
  if (!exists(path))
    throw InputError(fmt("nothing is prebuilt in {}: it has no {}", folder, kManifestFile),
                     "`whereran prebuild MODEL --provider NAME --out DIR` writes one");
  const TomlTable root = TomlTable::read(path, kBuildAgain);
  const auto format = root.whole_number("format");
  if (format != kManifestFormat)
    root.refuse("format",
                format ? fmt("its format is {}, and this whereran reads {}", *format, kManifestFormat)
                       : "this is not a manifest",
                kBuildAgain);
  const auto kind = from_name<Artifact>(lower(root.text("kind").value_or("")));
  if (!kind) root.refuse("kind", "this is no kind of build that whereran knows", kBuildAgain);
  Manifest manifest{.kind = *kind,
                    .source = root.text("source").value_or(""),
                    .key = {.providers = root.texts("providers"),
                            .libraries = read_table(root, "libraries"),
                            .options = read_table(root, "options")},
                    .files = read_table(root, "files"),
                    .pipeline = root.text("pipeline").value_or(""),
                    .has_profile = root.text("profile") != "learnt"};
  Strings keys{"format",    "kind",    "source", "pipeline", "profile", "providers",
               "libraries", "options", "shape",  "files",    "end"};
  for (const auto& [key, field] : kKeyTexts) manifest.key.*field = root.text(keys.emplace_back(key)).value_or("");
  root.allow_only(keys);
  for (const TomlTable& table : root.tables("shape")) {
    table.allow_only({"input", "min", "opt", "max"});
    ShapeRange& range = manifest.shapes.emplace_back(table.text("input").value_or(""));
    for (const auto& [key, field] : kBounds) {
      for (const double size : table.numbers(key))
        (range.*field).push_back(static_cast<int64_t>(std::clamp(size, 0.0, 1e15)));
    }
  }
  const auto end = root.table("end");
  if (!end || end->whole_number("files") != std::ssize(manifest.files) || manifest.key.sha256.empty() ||
      manifest.key.providers.empty())
    throw InputError(fmt("the manifest {} is not whole", path), kBuildAgain);
  return manifest;
}

Options hash_files(const std::string& folder) {
  Options files;
  for (const auto& [name, stamp] : list_files(folder)) {
    if (name != kManifestFile && !name.ends_with(".timing")) files[name] = sha256_of({fmt("{}/{}", folder, name)});
  }
  return files;
}

CheckRequest with_build(CheckRequest request, const std::string& folder, Artifact kind,
                        const std::vector<ShapeRange>& shapes) {
  request.prebuilt = folder;
  if (kind == Artifact::Cache && !request.providers.empty()) {
    ProviderChoice& first = request.providers[0];
    for (const auto& [key, value] : engine_options(first.id, folder, shapes)) first.options[key] = value;
  }
  if (kind == Artifact::Cache) return request;
  request.source = std::exchange(request.model, fmt("{}/{}", folder, kBuiltModel));
  if (kind == Artifact::Optimised) request.settings["optimisation"] = "none";
  if (kind == Artifact::Context) request.session_config["session.disable_model_compile"] = "1";
  return request;
}

CheckRequest with_prebuilt(CheckRequest request) {
  const bool is_named = !request.prebuilt.empty();
  const std::string folder = is_named ? request.prebuilt : engine_folder(request.model, request.providers);
  if (!is_named && (folder.empty() || !exists(manifest_path(folder)) || request.predicts)) return request;
  const Manifest manifest = read_manifest(folder);
  take_defaults(manifest, request);
  const bool is_built_model =
      manifest.kind != Artifact::Cache && real_path(request.model) == real_path(fmt("{}/{}", folder, kBuiltModel));
  if (is_named && !is_built_model) return with_build(std::move(request), folder, manifest.kind, manifest.profile());
  request.prebuilt = folder;
  if (const std::string source = from_folder(folder, manifest.source); is_built_model && is_file(source))
    request.source = source;
  return request;
}

std::string engine_folder(const std::string& model, const std::vector<ProviderChoice>& providers) {
  if (base_name(model) == kBuiltModel && exists(manifest_path(parent_folder(model)))) return parent_folder(model);
  return cache_folder_of(providers);
}

EngineEvidence look_at_engine(const std::string& folder, const std::optional<std::string>& source) {
  EngineEvidence engine{.folder = folder, .cpu_instructions = cpu_instructions()};
  if (!exists(manifest_path(folder))) return engine;
  try {
    const Manifest& manifest = engine.manifest.emplace(read_manifest(folder));
    // Only what is in the folder is read, whatever the manifest names.
    const Listing present = list_files(folder);
    for (const auto& [name, sha256] : manifest.files) {
      const std::string path = fmt("{}/{}", folder, name);
      if (!present.contains(name) || !is_file(path) || sha256_of({path}) != sha256) engine.damaged.push_back(name);
    }
    const std::string model = source.value_or(from_folder(folder, manifest.source));
    if (is_file(model)) engine.sha256 = model_sha256(model);
  } catch (const InputError& error) {
    engine.manifest_error = error.what();
  }
  return engine;
}

std::string cpu_instructions() {
  if (__builtin_cpu_supports("amx-tile")) return "amx";
  if (__builtin_cpu_supports("avx512f")) return "avx512";
  return __builtin_cpu_supports("avx2") ? "avx2" : "sse";
}

}  // namespace whereran
