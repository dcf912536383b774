#include <set>

#include "rules/image/image.hpp"
#include "rules/phrases.hpp"

namespace whereran::rules::inline image {
namespace {

/// Less than this is not worth a change to a Dockerfile.
constexpr uint64_t kWorthSaving = 1'000'000;
constexpr size_t kMostRows = 5;

struct Item {
  uint64_t bytes;
  std::string text;
  std::string change;
};

void add_saving(Code code, std::string_view what, std::vector<Item> items, Report& report) {
  std::ranges::stable_sort(items, std::greater(), &Item::bytes);
  Finding finding{.code = code, .severity = Severity::Warning};
  uint64_t bytes = 0;
  Strings changes;
  for (const Item& item : items) {
    bytes += item.bytes;
    if (finding.evidence.size() == kMostRows || item.bytes * 100 < items[0].bytes) continue;
    finding.evidence.push_back({size_text(item.bytes), item.text});
    add_unique(changes, item.change);
  }
  if (bytes < kWorthSaving) return;
  finding.message = fmt("{} can be saved on {}", size_text(bytes), what);
  finding.help = join(changes, "; and ");
  report.image->savings.push_back({code, std::string(what), bytes, finding.help});
  report.findings.push_back(std::move(finding));
}

/// The install that a library is part of.
std::string home_of(const std::string& path) {
  for (const std::string_view folder : {"-packages/nvidia/", "-packages/torch/"}) {
    if (path.contains(folder)) return path.substr(0, path.find(folder) + folder.size() - 1);
  }
  return path.substr(0, path.starts_with("/usr/local/cuda") ? path.find('/', 11) : path.rfind('/'));
}

bool is_pips(const ImageLibrary& library) { return library.path.contains("-packages/"); }

/// Copies under one name and major version. Each environment keeps its own, as do the copies that a runtime loads,
/// unless torch needs pip's anyway.
std::vector<Item> duplicates(const ImageEvidence& image) {
  std::set<std::string> used;
  for (const ImageRuntime& runtime : image.runtimes) {
    for (const ProviderSetup& provider : runtime.setup.providers) {
      for (const LibraryUse& use : provider.libraries) used.insert(home_of(use.best_copy()));
    }
  }
  const auto is_in_use = [&](const ImageLibrary& library) {
    // The loader may reach a toolkit through the link /usr/local/cuda.
    return used.contains(home_of(library.path)) ||
           (library.path.starts_with("/usr/local/cuda") && used.contains("/usr/local/cuda"));
  };
  std::map<std::pair<std::string, int64_t>, std::vector<ImageLibrary>> copies;
  for (const ImageLibrary& library : image.libraries) {
    const std::string name = file_name_of(library.path);
    const Version version = parse_version(library_suffix(name));
    if (!version.empty() && !is_driver_library(name) && !contains_any(library.path, {"/stubs/", "/compat"}))
      copies[{library_stem(name), version[0]}].push_back(library);
  }
  std::map<std::pair<std::string, std::string>, std::pair<uint64_t, Strings>> spare;
  for (const auto& [name, alike] : copies) {
    const ImageLibrary kept = std::ranges::max(alike, {}, [&](const ImageLibrary& library) {
      return std::tuple(image.has_torch && is_pips(library), is_in_use(library), is_pips(library));
    });
    for (const ImageLibrary& library : alike) {
      if (library.path == kept.path) continue;
      auto& [bytes, titles] = spare[{home_of(library.path), home_of(kept.path)}];
      bytes += library.bytes;
      add_unique(titles, library_title(name.first));
    }
  }
  std::vector<Item> items;
  for (const auto& [homes, found] : spare) {
    const auto& [home, other] = homes;
    std::string change = "build on a base image without CUDA, such as python:3.12-slim, and put the copies in " +
                         other + " on LD_LIBRARY_PATH, or preload them";
    if (!home.starts_with("/usr/") || other.starts_with("/usr/local/cuda"))
      change = fmt("install only one: do not put them into {}", home);
    if (home.contains("-packages/"))
      change = other.contains("-packages/") ? "use one Python environment"
                                            : "install onnxruntime-gpu without [cuda,cudnn] and the nvidia-* wheels";
    items.push_back({found.first, fmt("{} in {}, also in {}", join_some(found.second, 3), home, other), change});
  }
  return items;
}

std::string cure_for_cache(const std::string& folder) {
  if (folder.ends_with("/pip")) return "`pip install --no-cache-dir`";
  if (folder.ends_with("/uv")) return "`ENV UV_NO_CACHE=1`";
  if (folder.ends_with("/pkgs")) return "end the RUN that installs with `conda clean --all --force-pkgs-dirs --yes`";
  return fmt("end the RUN that installs with `rm -rf {}/*`", shell_quote(folder));
}

Item item_of(const ClutterFiles& pile) {
  constexpr const char* kInStages = "compile in one stage, and copy the result into one without -dev packages";
  switch (pile.kind) {
    case Clutter::StaticLibraries: return {pile.bytes, "static libraries, such as " + pile.path, kInStages};
    case Clutter::CudaTools:
      return {pile.bytes, "CUDA's compiler, headers and tools in " + pile.path,
              "make the last FROM a -runtime image, and not a -devel one"};
    case Clutter::Compiler: return {pile.bytes, "a C compiler in " + pile.path, kInStages};
    case Clutter::Cache: break;
  }
  return {pile.bytes, pile.path, cure_for_cache(pile.path)};
}

std::vector<Item> wasted_layers(const std::vector<ImageLayer>& layers) {
  std::vector<Item> items;
  for (size_t i = 0; i < layers.size(); ++i) {
    const ImageLayer& layer = layers[i];
    if (layer.wasted_bytes == 0) continue;
    items.push_back(
        {layer.wasted_bytes,
         fmt("layer {}{}, such as {}, which layer {} removes or replaces", i + 1,
             layer.made_by.empty() ? "" : " (" + layer.made_by + ")", layer.largest_wasted, layer.wasted_by + 1),
         "delete or change files in the same RUN instruction that creates them, or create them in another stage"});
  }
  return items;
}

}  // namespace

void add_dead_weight(const ImageEvidence& image, Report& report) {
  std::vector<Item> tools;
  std::vector<Item> caches;
  for (const ClutterFiles& pile : image.piles) (pile.kind == Clutter::Cache ? caches : tools).push_back(item_of(pile));
  add_saving(Code::ImageDuplicateLibraries, "duplicate GPU libraries", duplicates(image), report);
  add_saving(Code::ImageBuildTools, "files needed only for compiling", tools, report);
  add_saving(Code::ImageWastedLayers, "files that later layers hide", wasted_layers(image.layers), report);
  add_saving(Code::ImageWastedLayers, "package managers' caches", caches, report);
}

}  // namespace whereran::rules::inline image
