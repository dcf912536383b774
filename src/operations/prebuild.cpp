#include "operations/prebuild.hpp"

#include "client/build_folder.hpp"
#include "config/manifest.hpp"
#include "model/model_file.hpp"
#include "model/pipelines/folder.hpp"
#include "operations/targets.hpp"
#include "os/folder.hpp"
#include "tuning/prebuild/builder.hpp"
#include "tuning/snippets/snippets.hpp"

namespace whereran::operations {
namespace {

/// The usual shapes, with the bound's in their place. Files have the usual ones.
InputRequest inputs_at(const ShapeBound& bound, const InputRequest& usual) {
  if (bound.empty()) return usual;
  InputRequest inputs{bound.shapes, bound.dims, {}, usual.seed};
  // A whole shape would contradict a dimension of the other kind.
  if (bound.dims.empty()) inputs.shapes.insert(usual.shapes.begin(), usual.shapes.end());
  if (bound.shapes.empty()) inputs.dims.insert(usual.dims.begin(), usual.dims.end());
  return inputs;
}

std::string build_folder_of(const config::SessionOptions& session) {
  const std::string folder = session.prebuilt.value_or("");
  if (folder.empty()) throw InputError("prebuild needs <<out>> DIR, the folder for what it builds");
  if (session.runtimes.size() > 1) throw InputError("<<runtime>>: prebuild takes one");
  return folder.substr(0, std::max<size_t>(folder.find_last_not_of('/') + 1, 1));
}

void refuse_own_cache(const SessionSpec& request) {
  for (const auto& [id, options] : request.providers) {
    for (const auto& [key, value] : engine_options(id, "cache", {ShapeRange{}})) {
      if (options.contains(key))
        throw InputError(fmt("<<providers>>: prebuild sets {} itself", key),
                         "use <<out>>, <<min_shape>>, <<shapes>> and <<max_shape>>");
    }
  }
}

std::vector<Artifact> kinds_to_try(std::optional<Artifact> asked, const ProviderChoice& provider) {
  const std::vector<Artifact>& kinds = provider.descriptor().build.kinds;
  if (!asked || has(kinds, *asked)) return asked ? std::vector{*asked} : kinds;
  Strings names;
  for (const Artifact kind : kinds) names.emplace_back(name_of(kind));
  throw InputError(fmt("<<kind>>: {} has no \"{}\"", provider.id, *asked), "choose from " + join(names));
}

Evidence build_all(const PrebuildOptions& options, const os::Context& context) {
  config::SessionOptions session = options.session;
  const std::string folder = build_folder_of(session);
  if (session.model.empty() || session.providers.empty())
    throw InputError("prebuild needs a model and <<providers>>",
                     "try `whereran prebuild model.onnx --provider tensorrt --provider cuda --out engines`");
  session.prebuilt.reset();
  // A compiler says nothing while it works.
  if (!session.timeout_seconds) session.timeout_seconds = 4 * 3600;
  const SessionSpec spec = config::spec_of(session);
  refuse_own_cache(spec);
  const Target target =
      read_target(spec, {}, {inputs_at(options.least, spec.inputs), inputs_at(options.most, spec.inputs)});
  std::vector<tuning::BuildOrder> orders;
  for (const auto& [own, plan, model] : target.parts) {
    if (model::identify_model(own.model) == model::ModelFormat::Ort)
      throw InputError(fmt("{} is in ORT's own format, and so is optimised already", own.model), "give the .onnx file");
    if (!client::engine_folder(own.model, {}).empty())
      throw InputError(fmt("{} is prebuilt already", own.model), "give the model that it was built from");
    orders.push_back({model.name, own, model.more_shapes.at(0), model.more_shapes.at(1),
                      kinds_to_try(options.kind, own.providers[0]), target.pipeline ? target.pipeline->folder : "",
                      !options.least.empty() || !options.most.empty()});
  }
  tuning::require_replaceable(folder, orders);
  const RuntimeLocation runtime = find_runtimes(session, context).at(0);
  for (tuning::BuildOrder& order : orders) order.request.runtime = runtime;
  Evidence evidence = tuning::build_ahead(orders, folder, context);
  for (BuiltPart& part : evidence.prebuild->parts) {
    if (options.has_config) tuning::as_changes(part.snippets);
  }
  if (target.pipeline && evidence.prebuild->is_installed) {
    Pipeline& pipeline = evidence.pipelines.emplace_back(*target.pipeline);
    for (const auto& [own, plan, model] : target.parts)
      pipeline.parts.push_back({model.name, pipeline.parts.size(), model.runs_in_a_pass});
  }
  return evidence;
}

/// The models that the manifests in a folder were built from.
Target target_in(const std::string& folder, const SessionSpec& spec, const CheckPlan& plan) {
  const os::Listing files = os::list_files(folder);
  const auto first =
      std::ranges::find_if(files, [](const auto& file) { return os::base_name(file.first) == kManifestFile; });
  const std::string home = first == files.end() || os::exists(config::manifest_path(folder))
                               ? folder
                               : os::parent_folder(folder + "/" + first->first);
  const auto source_of = [&](const std::string& own, std::string Manifest::* field) {
    const std::string path = config::from_folder(own, config::read_manifest(own).*field);
    if (os::exists(path)) return path;
    throw InputError(fmt("{} was built from {}, which is not there", own, path),
                     fmt("give the model: `whereran prebuild MODEL --verify --out {}`", shell_quote(folder)));
  };
  Target target;
  Strings names{""};
  if (home != folder) {
    // A part may have been lost from the build, or added to the models.
    if (config::read_manifest(home).pipeline.empty()) config::read_manifest(folder);
    target.pipeline = {.folder = folder};
    names.clear();
    for (const auto& [name, path] : model::list_models(source_of(home, &Manifest::pipeline))) names.push_back(name);
  }
  for (const auto& name : names) {
    SessionSpec& own = target.parts.emplace_back(spec, plan, client::TimedModel{.name = name}).spec;
    own.prebuilt = name.empty() ? folder : fmt("{}/{}", folder, name);
    own.model = source_of(own.prebuilt, &Manifest::source);
  }
  return target;
}

}  // namespace

Result<rules::Report> prebuild(const PrebuildOptions& options, const os::Context& context) {
  return perform(
      context, [&] { return conclude(Command::Prebuild, build_all(options, context), policy_of(options.allowances)); });
}

Result<rules::Report> verify_build(const config::SessionOptions& session, const config::Allowances& allowances,
                                   const os::Context& context) {
  return perform(context, [&] {
    const std::string folder = build_folder_of(session);
    SessionSpec spec = config::spec_of(session);
    spec.prebuilt = folder;
    const CheckPlan plan{.runs = 2};
    Evidence evidence =
        check_targets({spec.model.empty() ? target_in(folder, spec, plan) : read_target(spec, plan)}, session, context)
            .evidence;
    evidence.prebuild = {.folder = folder, .is_verifying = true};
    return conclude(Command::Prebuild, std::move(evidence), policy_of(allowances));
  });
}

}  // namespace whereran::operations
