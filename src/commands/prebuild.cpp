#include "catalog/providers.hpp"
#include "commands/arguments.hpp"
#include "commands/config.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "gate/manifest.hpp"
#include "model/folder.hpp"
#include "model/model_file.hpp"
#include "tune/builder.hpp"
#include "tune/snippets.hpp"
#include "util/error.hpp"
#include "util/folder.hpp"

namespace whereran {
namespace {

/// The usual shapes, with those that the flags of a bound give in their place. Files have the usual ones.
InputRequest bound_of(const InputRequest& usual, const Strings& shapes, const Strings& dims, const std::string& flag) {
  if (shapes.empty() && dims.empty()) return usual;
  InputRequest bound;
  try {
    bound = parse_request({.shapes = shapes, .dims = dims}).inputs;
  } catch (const InputError& error) {
    throw InputError(replace_all(error.what(), "--", flag), error.help());
  }
  bound.seed = usual.seed;
  // A whole shape would contradict a dimension of the other kind.
  if (dims.empty()) bound.shapes.insert(usual.shapes.begin(), usual.shapes.end());
  if (shapes.empty()) bound.dims.insert(usual.dims.begin(), usual.dims.end());
  return bound;
}

bool has_range(const PrebuildFlags& flags) {
  return !flags.min_shapes.empty() || !flags.min_dims.empty() || !flags.max_shapes.empty() || !flags.max_dims.empty();
}

void refuse_own_cache(const CheckRequest& request) {
  for (const auto& [id, options] : request.providers) {
    for (const auto& [key, value] : engine_options(id, "cache", {ShapeRange{}})) {
      if (options.contains(key))
        throw InputError(fmt("--provider: prebuild sets {} itself", key),
                         "use --out, --min-shape, --shape and --max-shape");
    }
  }
}

std::vector<Artifact> kinds_to_try(const PrebuildFlags& flags, const std::string& provider) {
  std::vector<Artifact> kinds = descriptor_of(provider).build.kinds;
  if (!flags.kind) return kinds;
  Strings names;
  for (const Artifact kind : kinds) {
    if (names.emplace_back(name_of(kind)) == replace_all(lower(trim(*flags.kind)), "ized", "ised")) return {kind};
  }
  throw InputError(fmt("--kind: {} has no \"{}\"", provider, *flags.kind), "choose from " + join(names));
}

Status build(const PrebuildFlags& prebuilding, const std::string& folder, const SessionFlags& session,
             const ReportFlags& flags) {
  if (session.model.empty() || session.providers.empty())
    throw InputError("prebuild needs a model and --provider",
                     "try `whereran prebuild model.onnx --provider tensorrt --provider cuda --out engines`");
  CheckRequest request = parse_request(session);
  refuse_own_cache(request);
  request.runs = 2;
  request.prebuilt.clear();
  // A compiler says nothing while it works.
  if (!session.timeout) request.timeout_seconds = 4 * 3600;
  const Target target = read_target(
      request, {request.inputs, bound_of(request.inputs, prebuilding.min_shapes, prebuilding.min_dims, "--min-"),
                bound_of(request.inputs, prebuilding.max_shapes, prebuilding.max_dims, "--max-")});
  std::vector<BuildOrder> orders;
  for (const auto& [own, entrant] : target.parts) {
    if (identify_model(own.model) == ModelFormat::Ort)
      throw InputError(fmt("{} is in ORT's own format, and so is optimised already", own.model), "give the .onnx file");
    if (!engine_folder(own.model, {}).empty())
      throw InputError(fmt("{} is prebuilt already", own.model), "give the model that it was built from");
    require_outputs(flags, own.model);
    orders.push_back({entrant.name, own, entrant.more_shapes.at(0), entrant.more_shapes.at(1),
                      kinds_to_try(prebuilding, own.providers[0].id), target.pipeline ? target.pipeline->folder : "",
                      has_range(prebuilding)});
  }
  parse_policy(flags);
  require_replaceable(folder, orders);
  defer_interrupts();
  const RuntimeLocation runtime = find_runtimes(session, request.timeout_seconds).at(0);
  for (BuildOrder& order : orders) order.request.runtime = runtime;
  Progress progress;
  Evidence evidence = prebuild(orders, folder, [&](const std::string& text) { progress.show(text); });
  progress.show("");
  for (BuiltPart& part : evidence.prebuild->parts) {
    if (session.config) as_changes(part.snippets);
  }
  if (target.pipeline && evidence.prebuild->is_installed) {
    Pipeline& pipeline = evidence.pipelines.emplace_back(*target.pipeline);
    for (const auto& [own, entrant] : target.parts)
      pipeline.parts.push_back({entrant.name, pipeline.parts.size(), entrant.runs_in_a_pass});
  }
  return conclude(Command::Prebuild, std::move(evidence), flags);
}

/// The models that the manifests in a folder were built from.
Target target_in(const std::string& folder, const CheckRequest& request) {
  const Listing files = list_files(folder);
  const auto first =
      std::ranges::find_if(files, [](const auto& file) { return base_name(file.first) == kManifestFile; });
  const std::string home =
      first == files.end() || exists(manifest_path(folder)) ? folder : parent_folder(folder + "/" + first->first);
  const auto source_of = [&](const std::string& own, std::string Manifest::* field) {
    const std::string path = from_folder(own, read_manifest(own).*field);
    if (exists(path)) return path;
    throw InputError(fmt("{} was built from {}, which is not there", own, path),
                     fmt("give the model: `whereran prebuild MODEL --verify --out {}`", shell_quote(folder)));
  };
  Target target;
  Strings names{""};
  if (home != folder) {
    // A part may have been lost from the build, or added to the models.
    if (read_manifest(home).pipeline.empty()) read_manifest(folder);
    target.pipeline = {.folder = folder};
    names.clear();
    for (const auto& [name, path] : list_models(source_of(home, &Manifest::pipeline))) names.push_back(name);
  }
  for (const auto& name : names) {
    CheckRequest& own = target.parts.emplace_back(request, Entrant{.name = name}).request;
    own.prebuilt = name.empty() ? folder : fmt("{}/{}", folder, name);
    own.model = source_of(own.prebuilt, &Manifest::source);
  }
  return target;
}

Status verify(const std::string& folder, const SessionFlags& session, const ReportFlags& flags) {
  CheckRequest request = parse_request(session);
  request.runs = 2;
  request.prebuilt = folder;
  Evidence evidence =
      collect({session.model.empty() ? target_in(folder, request) : read_target(request, {request.inputs})}, session,
              flags)
          .evidence;
  evidence.prebuild = {.folder = folder, .is_verifying = true};
  return conclude(Command::Prebuild, std::move(evidence), flags);
}

}  // namespace

Status run_prebuild(const PrebuildFlags& prebuilding, const SessionFlags& given, const ReportFlags& given_flags) {
  auto [session, flags] = std::pair(given, given_flags);
  session.prebuilt = prebuilding.out;
  const bool names_folder =
      is_folder(session.model) && (!session.config || !find_paths(session.model, fmt("*/{}", kManifestFile)).empty() ||
                                   exists(manifest_path(session.model)));
  if (prebuilding.verifies && !session.prebuilt && names_folder) session.prebuilt = std::exchange(session.model, "");
  take_from_config(session, flags);
  std::string folder = session.prebuilt.value_or("");
  if (folder.empty() && prebuilding.verifies && !session.model.empty() && !exists(session.model))
    throw InputError(fmt("{} does not exist", session.model), "give the folder that prebuild wrote");
  if (folder.empty()) throw InputError("prebuild needs --out DIR, the folder for what it builds");
  if (folder != "/") folder.erase(folder.find_last_not_of('/') + 1);
  if (session.runtimes.size() > 1) throw InputError("--runtime: prebuild takes one");
  if (!prebuilding.verifies) return build(prebuilding, folder, session, flags);
  if (has_range(prebuilding))
    throw InputError("--verify runs one set of shapes, so it takes no range",
                     "give each end in turn with --shape or --dim");
  return verify(folder, session, flags);
}

}  // namespace whereran
