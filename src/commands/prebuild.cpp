#include "catalog/providers.hpp"
#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "commands/examine.hpp"
#include "gate/manifest.hpp"
#include "model/model_file.hpp"
#include "tune/builder.hpp"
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
  std::vector<Artifact> kinds = kinds_for(provider);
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
                      kinds_to_try(prebuilding, own.providers[0].id)});
  }
  parse_policy(flags);
  require_replaceable(folder, orders);
  defer_interrupts();
  const RuntimeLocation runtime = find_runtimes(session, request.timeout_seconds).at(0);
  for (BuildOrder& order : orders) order.request.runtime = runtime;
  Progress progress;
  Evidence evidence = prebuild(orders, folder, [&](const std::string& text) { progress.show(text); });
  progress.show("");
  if (target.pipeline && evidence.prebuild->is_installed) {
    Pipeline& pipeline = evidence.pipelines.emplace_back(*target.pipeline);
    for (const auto& [own, entrant] : target.parts)
      pipeline.parts.push_back({entrant.name, pipeline.parts.size(), entrant.runs_in_a_pass});
  }
  return conclude(std::move(evidence), flags);
}

/// The models that the manifests in a folder were built from.
Target target_in(const std::string& folder, const CheckRequest& request) {
  Target target;
  for (const auto& [name, stamp] : list_files(folder)) {
    if (base_name(name) != kManifestFile) continue;
    Target::Part& part =
        target.parts.emplace_back(request, Entrant{.name = name.contains('/') ? parent_folder(name) : ""});
    const std::string& own = part.request.prebuilt = parent_folder(folder + "/" + name);
    const Manifest manifest = read_manifest(own);
    part.request.model = source_of(own, manifest);
    if (is_file(part.request.model)) continue;
    throw InputError(fmt("{} was built from {}, which is not there", own, part.request.model),
                     fmt("give the model: `whereran prebuild MODEL --verify --out {}`", shell_quote(folder)));
  }
  if (target.parts.empty()) read_manifest(folder);
  if (!target.parts.at(0).entrant.name.empty()) target.pipeline = {.folder = folder};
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
  return conclude(std::move(evidence), flags);
}

}  // namespace

Status run_prebuild(const PrebuildFlags& prebuilding, const SessionFlags& given, const ReportFlags& flags) {
  SessionFlags session = given;
  std::string folder = prebuilding.out.value_or(session.prebuilt.value_or(""));
  if (prebuilding.verifies && folder.empty()) folder = std::exchange(session.model, "");
  if (folder.empty()) throw InputError("prebuild needs --out DIR, the folder for what it builds");
  if (folder != "/") folder.erase(folder.find_last_not_of('/') + 1);
  if (session.runtimes.size() > 1) throw InputError("--runtime: prebuild takes one");
  if (!prebuilding.verifies) return build(prebuilding, folder, session, flags);
  if (!prebuilding.min_shapes.empty() || !prebuilding.min_dims.empty() || !prebuilding.max_shapes.empty() ||
      !prebuilding.max_dims.empty())
    throw InputError("--verify runs one set of shapes, so it takes no range",
                     "give each end in turn with --shape or --dim");
  return verify(folder, session, flags);
}

}  // namespace whereran
