#include "config/manifest.hpp"

#include <filesystem>

#include "config/toml_table.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::config {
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

}  // namespace

std::string manifest_path(const std::string& folder) { return fmt("{}/{}", folder, kManifestFile); }

std::string from_folder(const std::string& folder, const std::string& relative) {
  const std::string path = relative.starts_with('/') ? relative : folder + "/" + relative;
  const std::string plain = std::filesystem::path(path).lexically_normal();
  return os::real_path(plain) == os::real_path(path) ? plain : path;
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
  if (!os::exists(path))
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

}  // namespace whereran::config
