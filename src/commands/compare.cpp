#include "commands/arguments.hpp"
#include "commands/examine.hpp"
#include "model/config_file.hpp"
#include "model/data_set.hpp"
#include "model/folder.hpp"
#include "model/lineage.hpp"
#include "model/model_file.hpp"
#include "util/names.hpp"

namespace whereran {
namespace {

constexpr const char* kMediaFolder = "whereran-compare";

bool holds_outputs(const std::string& path, const std::string& model) {
  if (is_folder(path)) return !is_folder(model) || !find_paths(path, "*/output_0.pb").empty();
  const std::string name = lower(path);
  return name.ends_with(".npz") || name.ends_with(".npy") || name.ends_with(".pb");
}

/// The coarsest arithmetic in a model, or in a folder of them.
Arithmetic coarseness(const std::string& path) {
  Arithmetic most = Arithmetic::Float32;
  for (const auto& [name, file] :
       is_folder(path) ? list_models(path) : std::map<std::string, std::string>{{"", path}}) {
    const Graph graph = identify_model(file) == ModelFormat::Onnx ? read_onnx_model(file, "").graph : Graph{};
    for (const Lineage& lineage : trace_lineage(graph)) most = std::max(most, lineage.stored);
  }
  return most;
}

CompareRequest parse_comparison(const CompareFlags& flags) {
  CompareRequest request{.golden = flags.golden.value_or(""),
                         .media_folder = flags.save.value_or(kMediaFolder),
                         .save_folder = flags.save.value_or("")};
  if (flags.top_k) request.top_k = static_cast<int>(parse_whole_number("--top-k", *flags.top_k, 1, 1000));
  if (flags.media) {
    const auto media = from_name<Media>(lower(trim(*flags.media)));
    if (!media) throw InputError(fmt("--as: \"{}\" is not image, audio or tensor", *flags.media));
    request.media = *media;
  }
  if (flags.sample_rate && request.media != Media::Audio) throw InputError("--sample-rate needs --as audio");
  if (flags.sample_rate)
    request.sample_rate = static_cast<int>(parse_whole_number("--sample-rate", *flags.sample_rate, 1000, 768'000));
  if (flags.save || request.media != Media::None) require_writable_folder(request.media_folder);
  if (flags.golden && !exists(*flags.golden)) throw InputError(fmt("--golden: {} does not exist", *flags.golden));
  return request;
}

void require_every_part(const Target& target, const CompareRequest& request) {
  Strings names;
  for (const auto& [name, path] : request.other.empty() ? Options{} : list_models(request.other)) names.push_back(name);
  for (const auto& path : request.golden.empty() ? Strings{} : find_paths(request.golden, "*/output_0.pb"))
    names.push_back(base_name(parent_folder(path)));
  for (const auto& name : names) {
    if (!std::ranges::contains(target.parts, name, [](const Target::Part& part) { return part.entrant.name; }))
      throw InputError(fmt("{} has no model {}, and its reference has", target.pipeline->folder, name));
  }
}

/// Outputs that lie beside the inputs in use are those inputs' golden ones.
void require_no_golden_lost(const CheckRequest& request, const std::string& save_folder) {
  if (save_folder.empty() || find_paths(save_folder, "output_*.pb").empty()) return;
  for (const auto& given : request.inputs.files) {
    const std::string path = exists(given) ? given : given.substr(given.find('=') + 1);
    if (real_path(is_folder(path) ? path : parent_folder(path)) == real_path(save_folder))
      throw InputError(fmt("--save: {} holds the golden outputs of these inputs", save_folder),
                       "save to another folder, or compare with them through --golden");
  }
}

/// The request for one model of a folder, whose files are in folders of its name.
CompareRequest for_part(CompareRequest request, const std::string& name, const Pipeline& pipeline) {
  if (!request.other.empty()) {
    const auto others = list_models(request.other);
    if (!others.contains(name))
      throw InputError(fmt("{} has no model {}, and {} has", request.other, name, pipeline.folder));
    request.other = others.at(name);
  }
  for (std::string* folder : {&request.golden, &request.media_folder, &request.save_folder}) {
    if (!folder->empty()) *folder += "/" + name;
  }
  request.media_is_optional = true;
  if (pipeline.family && name != "vae_decoder") request.media = Media::None;
  return request;
}

}  // namespace

Status run_compare(const CompareFlags& compare, const SessionFlags& session, const ReportFlags& flags) {
  if (session.runtimes.size() > 1)
    throw InputError("--runtime: compare takes one",
                     "save the outputs with one, with --save, and give that folder to the other");
  CheckRequest request = parse_request(session);
  request.runs = 1;
  request.inputs.converts_floats = true;
  CompareRequest comparison = parse_comparison(compare);
  if (compare.other && compare.golden) throw InputError("give OTHER or --golden, and not both");
  if (compare.other && holds_outputs(*compare.other, request.model)) {
    comparison.golden = *compare.other;
  } else if (compare.other) {
    comparison.other = *compare.other;
    if (is_folder(request.model) && !is_folder(comparison.other))
      throw InputError(fmt("{} is a folder, and {} is not", request.model, comparison.other));
    if (coarseness(request.model) < coarseness(comparison.other)) std::swap(request.model, comparison.other);
  }
  const std::string& golden = comparison.golden;
  use_golden_inputs(golden, request);
  if (compare.save && exists(golden) &&
      real_path(is_folder(golden) ? golden : parent_folder(golden)) == real_path(*compare.save))
    throw InputError(fmt("--save: {} holds the golden outputs", golden), "save to another folder");

  Target target = read_target(request, {request.inputs});
  if (target.pipeline) require_every_part(target, comparison);
  for (Target::Part& part : target.parts) {
    CompareRequest& own = part.request.compare.emplace(
        target.pipeline ? for_part(comparison, part.entrant.name, *target.pipeline) : comparison);
    require_no_golden_lost(part.request, own.save_folder);
    if (!own.golden.empty()) read_golden(own.golden);
    // A Piper voice has its settings beside it.
    for (const auto& model : {part.request.model, own.other}) {
      if (own.media == Media::Audio && !own.sample_rate && !model.empty())
        own.sample_rate = ConfigFile(model + ".json").size("audio.sample_rate");
    }
  }
  Evidence evidence = collect({target}, session, flags).evidence;
  const auto lacks_media = [](const SessionEvidence& part) {
    return part.seen.comparison && std::ranges::all_of(part.seen.comparison->metrics, [](const OutputMetrics& output) {
             return output.files.empty() && output.matches == true;
           });
  };
  if (target.pipeline && comparison.media != Media::None && std::ranges::all_of(evidence.sessions, lacks_media))
    throw InputError(
        fmt("--as {}: no output of any model in {} has such a shape", name_of(comparison.media), request.model),
        "leave out --as");
  return conclude(Command::Compare, std::move(evidence), flags);
}

}  // namespace whereran
