#include "rules/gate/engine.hpp"

#include <set>

#include "evidence/settings.hpp"
#include "rules/gate/pins.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline gate {
namespace {

constexpr size_t kMostFiles = 3;
constexpr const char* kIrFrontendHelp =
    "OpenVINO's CPU device reads what it has cached through libopenvino_ir_frontend, which the onnxruntime-openvino "
    "wheel leaves out: copy it, with libpugixml, from conda-forge's libopenvino-ir-frontend of the same version into "
    "onnxruntime/capi";

/// Options at their defaults count as absent.
Options build_options(const Options& all) {
  Options options;
  for (const auto& [name, value] : all) {
    const Tweak tweak = Tweak::named(name, value);
    const std::string plain = lower(value);
    const std::string usual = option_value(descriptor_of(tweak.provider).build.defaults, tweak.key);
    const bool is_default = usual.empty() ? is_one_of(plain, {"0", "false", ""}) : plain == usual;
    if (affects_build(tweak.provider, tweak.key) && !is_default) options[name] = plain == "true" ? "1" : value;
  }
  return options;
}

bool is_within(const ShapeRange& seen, const ShapeRange& built) {
  return std::ranges::equal(built.min, seen.min, std::less_equal()) &&
         std::ranges::equal(seen.max, built.max, std::less_equal());
}

std::string range_text(const ShapeRange& range) {
  return range.min == range.max ? shape_text(range.min) : fmt("{} to {}", shape_text(range.min), shape_text(range.max));
}

std::vector<Fact> shapes_outside(const Manifest& manifest, const SessionEvidence& evidence) {
  std::vector<ShapeRange> seen = evidence.engine->shapes_seen;
  for (const InputUsed& input : evidence.watched ? std::vector<InputUsed>{} : evidence.seen.inputs)
    seen.push_back({input.name, input.dims, input.dims, input.dims});
  std::vector<Fact> facts;
  for (const ShapeRange& own : seen) {
    const auto built = std::ranges::find(manifest.shapes, own.input, &ShapeRange::input);
    if (built != manifest.shapes.end() && !is_within(own, *built))
      facts.push_back({"shape of " + own.input, fmt("{} -> {}", range_text(*built), range_text(own))});
  }
  return facts;
}

class Changes {
 public:
  Changes(const Manifest& manifest, const EngineKey& now) : manifest_(manifest), then_(manifest.key), now_(now) {}

  std::vector<Fact> list(const SessionEvidence& evidence) {
    const EngineEvidence& engine = *evidence.engine;
    if (!engine.sha256.empty() && engine.sha256 != then_.sha256)
      facts_.push_back({"model", fmt("SHA-256 {:.12}... -> {:.12}...", then_.sha256, engine.sha256)});
    compare_if_known("ONNX Runtime", then_.runtime, now_.runtime);
    if (manifest_.kind != Artifact::Portable) compare_providers();
    if (engine.asked) compare_graph_settings(*engine.asked);
    if (then_.providers == now_.providers) compare_hardware();
    const bool is_bound =
        read_settings(then_.options).fixed_dims || !descriptor_of(then_.providers.at(0)).build.profile_prefix.empty();
    // An application's request of another size fails by itself, and says nothing against the build.
    if (is_bound && !evidence.watched) std::ranges::copy(shapes_outside(manifest_, evidence), back_inserter(facts_));
    Strings damaged = engine.damaged;
    std::erase_if(damaged, [&](const std::string& name) { return has(engine.written, name); });
    if (!damaged.empty()) facts_.push_back({"files", join_some(damaged, kMostFiles) + ": changed or gone"});
    return facts_;
  }

 private:
  void compare(const std::string& what, const std::string& before, const std::string& after) {
    if (before != after)
      facts_.push_back({what, fmt("{} -> {}", before.empty() ? "none" : before, after.empty() ? "none" : after)});
  }

  void compare_if_known(const std::string& what, const std::string& before, const std::string& after) {
    if (!before.empty() && !after.empty()) compare(what, before, after);
  }

  void compare_providers() {
    // A provider that follows a compiling one has no part in what that built.
    const bool is_compiled = manifest_.kind != Artifact::Optimised;
    if (is_compiled && !now_.providers.empty()) {
      compare("provider", then_.providers.at(0), now_.providers[0]);
    } else {
      compare("providers", join(then_.providers), join(now_.providers));
    }
    if (now_.providers.empty() || then_.providers[0] != now_.providers[0]) return;
    Options before = build_options(then_.options);
    Options after = build_options(now_.options);
    const std::string& id = then_.providers[0];
    for (const auto& [key, value] : engine_options(id, "cache", manifest_.profile())) {
      if (manifest_.kind != Artifact::Cache || !(key.ends_with("_shapes") || key == "trt_engine_cache_enable"))
        continue;
      const std::string name = Tweak{id, key}.name();
      before[name] = as_set(value);
      if (now_.options.contains(name)) after[name] = as_set(now_.options.at(name));
    }
    for (const auto& [name, value] : Options(before)) after.try_emplace(name);
    for (const auto& [name, value] : after) {
      if (!is_compiled || name.starts_with(id + ":")) compare(name, before[name], value);
    }
  }

  /// These are baked into a built model, so an application that loads that one does not give them.
  void compare_graph_settings(const Options& asked) {
    Options names = asked;
    names.insert(then_.options.begin(), then_.options.end());
    for (const auto& [name, unused] : names) {
      const auto value_in = [&](const Options& options) {
        return options.contains(name) && !is_one_of(options.at(name), {"all", "false", "0"}) ? options.at(name) : "";
      };
      if (name.starts_with("optimization.") || name == "fixed_dims" ||
          (name == "optimisation" && manifest_.kind != Artifact::Portable))
        compare(name, value_in(then_.options), value_in(asked));
    }
  }

  static std::string as_set(const std::string& list) {
    const Strings parts = split(lower(list) == "true" ? "1" : list, ',');
    const std::set<std::string> sorted(parts.begin(), parts.end());
    return join({sorted.begin(), sorted.end()}, ",");
  }

  void compare_hardware() {
    for (const auto& [name, version] : then_.libraries) {
      if (!now_.libraries.contains(name)) continue;
      const std::string& own = now_.libraries.at(name);
      // A compiler reads only its own release's work. The libraries below it keep to their major version.
      const bool compiles = contains_any(name, {"nvinfer", "tensorrt", "openvino", "migraphx"});
      if (!version_holds(version, own, compiles ? Hold::Exact : Hold::Major)) compare_if_known(name, version, own);
    }
    const auto sm = [](const std::string& text) { return parse_integer(between(text, "_", "").value_or("")); };
    const bool is_portable = build_options(then_.options).contains("tensorrt:trt_engine_hw_compatible") &&
                             sm(then_.gpu_architecture) >= 80 && sm(now_.gpu_architecture) >= 80;
    if (!is_portable) compare_if_known("GPU architecture", then_.gpu_architecture, now_.gpu_architecture);
    if (then_.gpu_architecture.empty()) compare_if_known("GPU", then_.gpu, now_.gpu);
    compare_if_known("CPU instructions", then_.cpu_instructions, now_.cpu_instructions);
  }

  const Manifest& manifest_;
  const EngineKey& then_;
  const EngineKey& now_;
  std::vector<Fact> facts_;
};

bool compiles_each_shape(const SessionEvidence& evidence) {
  return std::ranges::any_of(evidence.request.providers,
                             [](const ProviderChoice& choice) { return choice.descriptor().build.is_for_one_shape; });
}

Finding rebuilt(const SessionEvidence& evidence, const Strings& written, bool is_stale) {
  const EngineEvidence& engine = *evidence.engine;
  const std::string folder = shortened(engine.folder);
  Finding finding{.code = Code::EngineRebuilt,
                  .message = fmt("the provider compiled the model again, although {} is prebuilt", folder),
                  .evidence = {{"written", join_some(written, kMostFiles)}},
                  .help = "run `whereran prebuild` with the options and shapes that are used here"};
  if (engine.manifest) std::ranges::copy(shapes_outside(*engine.manifest, evidence), back_inserter(finding.evidence));
  if (engine.was_serving) {
    // --strict would end a service that is only slow for a while.
    finding.severity = Severity::Warning;
    finding.message = fmt("the provider compiled into {} while the application was serving", folder);
    finding.help =
        compiles_each_shape(evidence)
            ? "this provider compiles once for each shape, so pad the inputs to a few sizes, and prebuild those"
            : "`whereran prebuild` with --min-shape and --max-shape covers every size that is served";
    for (const ShapeRange& seen : engine.manifest ? std::vector<ShapeRange>{} : engine.shapes_seen) {
      if (seen.min != seen.max) finding.evidence.push_back({"shape of " + seen.input, range_text(seen)});
    }
  } else if (!engine.manifest) {
    finding.severity = Severity::Note;
    finding.message = fmt("the provider compiled into {} as the application started", folder);
    finding.help = "`whereran prebuild` compiles in advance, and notices when the model changes";
  }
  if (is_stale) finding.caused_by = Code::EngineStale;
  return finding;
}

Finding unverified(std::string_view because, const char* help) {
  return {.code = Code::EngineUnverified,
          .severity = Severity::Warning,
          .message = fmt("it is not known whether the build is current, because {}", because),
          .help = help};
}

constexpr std::string_view kSourceIsGone = "its source model is missing";

}  // namespace

std::string artifact_text(Artifact kind) {
  constexpr std::array kTexts{"an engine cache", "an EPContext model", "an optimised model",
                              "a model with the basic optimisations"};
  return kTexts.at(static_cast<size_t>(kind));
}

EngineKey engine_key(const Machine& machine, const SessionEvidence& evidence, const SessionReport& session,
                     Artifact kind) {
  const Pin pin = pin_of(machine, {}, evidence, session);
  EngineKey key{
      .runtime = pin.runtime, .providers = ProviderOrder(evidence).wanted, .options = tweaks_in(evidence.request)};
  if (key.providers.empty()) key.providers = {std::string(kCpu)};
  if (kind == Artifact::Portable) return key;
  if (session.hardware == Hardware::Real) key.gpu_architecture = pin.gpu_architecture;
  const bool is_optimised = kind == Artifact::Optimised;
  if (!is_optimised && session.hardware == Hardware::Real) key.gpu = pin.gpu;
  if (!is_optimised) key.libraries = pin.libraries;
  if (evidence.engine && (is_optimised ? session.placement != Placement::Full : session.hardware == Hardware::Software))
    key.cpu_instructions = evidence.engine->cpu_instructions;
  return key;
}

void judge_engine(const Machine& machine, const SessionEvidence& evidence, SessionReport& session, Findings& findings) {
  const EngineEvidence& engine = evidence.engine.value();
  const Strings& written = evidence.watched ? engine.written : evidence.seen.cache_written;
  EngineResult& result = session.engine.emplace(engine.folder);
  if (!written.empty() || session.timing.runs > 0) result.was_rebuilt = !written.empty();
  if (engine.manifest && !engine.manifest->key.providers.empty()) {
    result.kind = engine.manifest->kind;
    const EngineKey now = engine_key(machine, evidence, session, engine.manifest->kind);
    result.changes = Changes(*engine.manifest, now).list(evidence);
    if (!result.changes.empty() || !engine.sha256.empty()) result.is_current = result.changes.empty();
  }
  if (!engine.manifest_error.empty()) {
    result.changes.push_back({"manifest", engine.manifest_error});
    result.is_current = false;
  }
  Findings own;
  if (!result.changes.empty()) {
    own.push_back({.code = Code::EngineStale,
                   .message = "the prebuilt files do not match this set-up",
                   .evidence = result.changes,
                   .help = "run `whereran prebuild` again, or undo the change"});
    // The build answers for a model that it is not of.
    for (Finding& finding : findings) {
      if (finding.code != Code::OutputMismatch || finding.caused_by) continue;
      finding.caused_by = Code::EngineStale;
      finding.message = "the outputs differ from " + session.outputs.reference;
      std::erase_if(finding.evidence, [](const Fact& fact) { return fact.label == "fusion"; });
    }
  }
  const auto is_range = [](const ShapeRange& range) { return range.min != range.max; };
  if (engine.manifest && compiles_each_shape(evidence) && std::ranges::any_of(engine.manifest->shapes, is_range)) {
    own.push_back({.code = Code::ShapesChanging,
                   .severity = Severity::Warning,
                   .message =
                       "this provider compiles once for each shape, so the build has only the least, the usual and "
                       "the greatest, and no size between them",
                   .help = "pad the inputs to those sizes"});
  }
  if (evidence.plan.is_for_gate && engine.manifest && !result.is_current) {
    own.push_back(unverified(kSourceIsGone,
                             "ship the source model too. If you ship only the build, run `whereran prebuild --verify` "
                             "on a machine that has both, and add engine-unverified to the config's `allow`"));
    own.back().evidence = {{"built from", engine.manifest->source}};
  }
  if (!written.empty()) own.push_back(rebuilt(evidence, written, !result.changes.empty()));
  findings.insert(findings.begin(), own.begin(), own.end());
}

void add_prebuild(const Prebuild& prebuild, Report& report) {
  report.prebuild = prebuild;
  for (size_t index = 0; prebuild.is_verifying && index < report.sessions.size(); ++index) {
    const EngineResult engine = report.sessions[index].engine.value_or(EngineResult{});
    const bool has_run = engine.was_rebuilt && report.sessions[index].verdict != Verdict::Fallback;
    if (engine.is_current == false || (engine.is_current && has_run)) continue;
    report.findings.push_back(
        has_run ? unverified(kSourceIsGone, "give that model as MODEL")
                : unverified("its provider did not run it", "fix the error that keeps the model from running"));
    report.findings.back().sessions = {index};
  }
  for (const BuiltPart& part : prebuild.parts) {
    const SessionReport& session = report.sessions[part.session];
    if (part.kind && !part.outputs_are_checked &&
        !std::ranges::contains(report.findings, Code::OutputsUnchecked, &Finding::code)) {
      report.findings.push_back(
          {.code = Code::OutputsUnchecked,
           .severity = Severity::Warning,
           .message = "the build's outputs were not checked, because every output changes from run to run",
           .help = "check them in your own tests, and then accept this with `--allow outputs-unchecked`",
           .sessions = {part.session}});
    }
    if (part.kind) continue;
    Finding finding{.code = Code::PrebuildFailed,
                    .message = fmt("nothing that was built from {} starts without compiling and gives its outputs",
                                   shortened(session.model)),
                    .help = "fix the error that keeps the original model from running: `whereran check` shows it",
                    .sessions = {part.session}};
    for (const FailedBuild& failure : part.failures) {
      const std::string name = artifact_text(failure.kind);
      finding.evidence.push_back({name.substr(name.find(' ') + 1), failure.reason});
    }
    if (session.timing.runs > 0 && session.verdict != Verdict::Fallback)
      finding.help = prebuild.lacks_ir_frontend ? kIrFrontendHelp : "try a newer runtime, or fixed shapes";
    report.findings.push_back(std::move(finding));
  }
}

}  // namespace whereran::rules::inline gate
