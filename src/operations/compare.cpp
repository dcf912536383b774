#include "operations/compare.hpp"

#include "model/lineage.hpp"
#include "model/model_file.hpp"
#include "model/pipelines/config_file.hpp"
#include "model/pipelines/folder.hpp"
#include "model/tensors/data_set.hpp"
#include "operations/targets.hpp"

namespace whereran::operations {
namespace {

constexpr const char* kMediaFolder = "whereran-compare";

bool holds_outputs(const std::string& path, const std::string& model) {
  if (os::is_folder(path))
    return !os::is_folder(model) || !os::find_paths(path, "*/output_0.pb").empty() || model::is_recording(path);
  const std::string name = lower(path);
  return name.ends_with(".npz") || name.ends_with(".npy") || name.ends_with(".pb");
}

/// The coarsest arithmetic in a model, or in a folder of them.
model::Arithmetic coarseness(const std::string& path) {
  model::Arithmetic most = model::Arithmetic::Float32;
  for (const auto& [name, file] :
       os::is_folder(path) ? model::list_models(path) : std::map<std::string, std::string>{{"", path}}) {
    const model::Graph graph = model::identify_model(file) == model::ModelFormat::Onnx
                                   ? model::read_onnx_model(file, "").graph
                                   : model::Graph{};
    for (const model::Lineage& lineage : model::trace_lineage(graph)) most = std::max(most, lineage.stored);
  }
  return most;
}

CompareRequest comparison_of(const CompareOptions& options) {
  if (options.session.runtimes.size() > 1)
    throw InputError(
        "<<runtime>>: compare takes one runtime",
        "save the first runtime's outputs with <<save>>, then compare the second runtime with that folder");
  if (options.sample_rate && options.media != Media::Audio) throw InputError("<<sample_rate>> needs <<media>> audio");
  if (options.save || options.media != Media::None) os::require_writable_folder(options.save.value_or(kMediaFolder));
  if (options.golden && !os::exists(*options.golden))
    throw InputError(fmt("<<golden>>: {} does not exist", *options.golden));
  if (options.other && options.golden) throw InputError("give OTHER or <<golden>>, and not both");
  const bool is_golden = options.other && holds_outputs(*options.other, options.session.model);
  return {.other = is_golden ? "" : options.other.value_or(""),
          .golden = is_golden ? *options.other : options.golden.value_or(""),
          .top_k = options.top_k,
          .media = options.media,
          .sample_rate = options.sample_rate,
          .media_folder = options.save.value_or(kMediaFolder),
          .save_folder = options.save.value_or("")};
}

void require_every_part(const Target& target, const CompareRequest& request) {
  Strings names;
  for (const auto& [name, path] : request.other.empty() ? Options{} : model::list_models(request.other))
    names.push_back(name);
  for (const auto& path : request.golden.empty() ? Strings{} : os::find_paths(request.golden, "*/output_0.pb"))
    names.push_back(os::base_name(os::parent_folder(path)));
  for (const auto& name : names) {
    if (!std::ranges::contains(target.parts, name, [](const Target::Part& part) { return part.model.name; }))
      throw InputError(fmt("{} has no model {}, and its reference has", target.pipeline->folder, name));
  }
}

/// Outputs that lie beside the inputs in use are those inputs' golden ones.
void require_no_golden_lost(const SessionSpec& request, const std::string& save_folder) {
  if (save_folder.empty() || os::find_paths(save_folder, "output_*.pb").empty()) return;
  for (const auto& given : request.inputs.files) {
    const std::string path = os::exists(given) ? given : given.substr(given.find('=') + 1);
    if (os::real_path(os::is_folder(path) ? path : os::parent_folder(path)) == os::real_path(save_folder))
      throw InputError(fmt("<<save>>: {} holds the golden outputs of these inputs", save_folder),
                       "save to another folder, or compare with them through <<golden>>");
  }
}

/// The request for one model of a folder, whose files are in folders of its name.
CompareRequest for_part(CompareRequest request, const std::string& name, const Pipeline& pipeline) {
  if (!request.other.empty()) {
    const auto others = model::list_models(request.other);
    if (!others.contains(name))
      throw InputError(fmt("{} has no model {}, and {} has", request.other, name, pipeline.folder));
    request.other = others.at(name);
  }
  for (std::string* folder : {&request.media_folder, &request.save_folder}) {
    if (!folder->empty()) *folder += "/" + name;
  }
  request.media_is_optional = true;
  if (pipeline.family && name != "vae_decoder") request.media = Media::None;
  return request;
}

/// As many as fit in a page that a browser opens at once.
Options media_of(const rules::Report& report) {
  uint64_t room = 32'000'000;
  Options media;
  for (const rules::SessionReport& session : report.sessions) {
    for (const OutputMetrics& output : session.outputs.metrics) {
      for (const auto& path : output.files) {
        const auto bytes = os::file_size(path) <= room ? os::read_text(path, room) : std::nullopt;
        if (bytes) room -= (media[path] = *bytes).size();
      }
    }
  }
  return media;
}

Evidence collect_comparison(const CompareOptions& options, const os::Context& context) {
  config::SessionOptions session = options.session;
  CompareRequest comparison = comparison_of(options);
  if (!comparison.other.empty()) {
    if (os::is_folder(session.model) && !os::is_folder(comparison.other))
      throw InputError(fmt("{} is a folder, and {} is not", session.model, comparison.other));
    if (coarseness(session.model) < coarseness(comparison.other)) std::swap(session.model, comparison.other);
  }
  const std::string& golden = comparison.golden;
  config::use_golden_inputs(golden, session);
  if (options.save && os::exists(golden) &&
      os::real_path(os::is_folder(golden) ? golden : os::parent_folder(golden)) == os::real_path(*options.save))
    throw InputError(fmt("<<save>>: {} holds the golden outputs", golden), "save to another folder");

  SessionSpec spec = config::spec_of(session);
  // Of two exports, the application may have run either.
  for (std::string& given : spec.inputs.files) {
    if (!os::is_file(comparison.other) || !model::is_recording(given) ||
        !model::data_sets_in(given, spec.model).empty())
      continue;
    if (const Strings sets = model::data_sets_in(given, comparison.other); !sets.empty()) given = sets[0];
  }
  Target target = read_target(spec, {.runs = 1});
  if (target.pipeline) require_every_part(target, comparison);
  for (Target::Part& part : target.parts) {
    CompareRequest& own = part.plan.compare.emplace(
        target.pipeline ? for_part(comparison, part.model.name, *target.pipeline) : comparison);
    if (!golden.empty()) set_golden(golden, target, part, own);
    require_no_golden_lost(part.spec, own.save_folder);
    // A Piper voice has its settings beside it.
    for (const auto& model : {part.spec.model, own.other}) {
      if (own.media == Media::Audio && !own.sample_rate && !model.empty())
        own.sample_rate = model::ConfigFile(model + ".json").size("audio.sample_rate");
    }
  }
  Evidence evidence = check_targets({target}, session, context).evidence;
  const auto lacks_media = [](const SessionEvidence& part) {
    return part.seen.comparison && std::ranges::all_of(part.seen.comparison->metrics, [](const OutputMetrics& output) {
             return output.files.empty() && output.matches == true;
           });
  };
  if (target.pipeline && comparison.media != Media::None && std::ranges::all_of(evidence.sessions, lacks_media))
    throw InputError(
        fmt("<<media>> {}: no output of any model in {} has such a shape", name_of(comparison.media), session.model),
        "leave out <<media>>");
  return evidence;
}

}  // namespace

Result<rules::Report> compare(const CompareOptions& options, const os::Context& context) {
  return perform(context, [&] {
    rules::Report report =
        conclude(Command::Compare, collect_comparison(options, context), policy_of(options.allowances));
    if (options.keeps_media) report.media = media_of(report);
    return report;
  });
}

}  // namespace whereran::operations
