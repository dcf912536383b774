#include "commands/examine.hpp"

#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "evidence/settings.hpp"
#include "gate/manifest.hpp"
#include "host/machine.hpp"
#include "host/packages.hpp"
#include "host/runtime_finder.hpp"
#include "model/folder.hpp"
#include "model/model_file.hpp"
#include "rules/judge.hpp"
#include "runtime/collect.hpp"
#include "util/process.hpp"

namespace whereran {
namespace {

bool is_interrupted(const Evidence& evidence) {
  return !evidence.sessions.empty() && evidence.sessions.back().ending.end == End::Interrupted;
}

SessionEvidence collect_part(const Target::Part& part, const RuntimeLocation& runtime, const Machine& machine) {
  const std::string prefix = part.entrant.name.empty() ? "" : printable(part.entrant.name) + ": ";
  CheckRequest request = part.request;
  request.runtime = runtime;
  Progress progress;
  try {
    request = with_prebuilt(std::move(request));
    SessionEvidence session =
        collect_session(request, machine, [&](Step step) { progress.show(fmt("{}{}...", prefix, name_of(step))); });
    const bool is_built = !engine_folder(request.model, {}).empty();
    if (!request.prebuilt.empty())
      session.engine = look_at_engine(request.prebuilt, is_built ? request.source : request.model);
    if (session.engine && session.engine->manifest && request.model != part.request.model) {
      Options& asked = session.engine->asked.emplace(tweaks_in(part.request));
      const Options& built_with = session.engine->manifest->key.options;
      if (part.request.providers.empty()) asked.insert(built_with.begin(), built_with.end());
    }
    return session;
  } catch (const InputError& error) {
    throw InputError(prefix + error.what(), error.help());
  }
}

Subject collect_target(const Target& target, const RuntimeLocation& runtime, Evidence& evidence) {
  Subject subject;
  if (target.pipeline) {
    subject.pipeline = evidence.pipelines.size();
    evidence.pipelines.push_back(*target.pipeline);
  }
  for (const Target::Part& part : target.parts) {
    Entrant entrant = part.entrant;
    entrant.session = evidence.sessions.size();
    // A part that was never reached still counts against its pipeline.
    evidence.sessions.push_back(
        is_interrupted(evidence) ? SessionEvidence{.request = part.request, .ending = evidence.sessions.back().ending}
                                 : collect_part(part, runtime, evidence.machine));
    if (target.pipeline)
      evidence.pipelines.back().parts.push_back({entrant.name, entrant.session, entrant.runs_in_a_pass});
    if (entrant.runs_in_a_pass > 0) subject.entrants.push_back(std::move(entrant));
  }
  return subject;
}

/// As many as fit in a page that a browser opens at once.
Options media_of(const Report& report) {
  uint64_t room = 32'000'000;
  Options media;
  for (const SessionReport& session : report.sessions) {
    for (const OutputMetrics& output : session.outputs.metrics) {
      for (const auto& path : output.files) {
        const auto bytes = file_size(path) <= room ? read_text(path, room) : std::nullopt;
        if (bytes) room -= (media[path] = *bytes).size();
      }
    }
  }
  return media;
}

}  // namespace

std::vector<RuntimeLocation> find_runtimes(const SessionFlags& session, double timeout_seconds) {
  const Preload preload = parse_preload(session.preload.value_or("none"));
  std::vector<RuntimeLocation> runtimes;
  for (const auto& given : session.runtimes) {
    RuntimeLocation found = find_runtime(given);
    if (!std::ranges::contains(runtimes, found.library, &RuntimeLocation::library))
      runtimes.push_back(std::move(found));
  }
  if (runtimes.empty()) runtimes.push_back(find_runtime(std::nullopt));
  for (RuntimeLocation& runtime : runtimes) {
    runtime.preload = preload;
    runtime.preloaded = preloaded_libraries(runtime, preload, timeout_seconds);
  }
  return runtimes;
}

Target read_target(CheckRequest request, const std::vector<InputRequest>& shapes, std::optional<int> steps) {
  const auto part_of = [&](const std::string& path, const std::vector<InputRequest>& sets) {
    request.model = path;
    request.inputs = sets.at(0);
    return Target::Part{request, {.more_shapes = {sets.begin() + 1, sets.end()}}};
  };
  if (!is_folder(request.model)) {
    identify_model(request.model);
    if (steps) throw InputError(fmt("--steps: {} is one model, and not a Stable Diffusion folder", request.model));
    return {{part_of(request.model, shapes)}};
  }
  const ModelFolder folder = read_folder(request.model, shapes, steps);
  Target target{.pipeline = folder.pipeline};
  for (const FolderPart& part : folder.parts) {
    Entrant& entrant = target.parts.emplace_back(part_of(part.path, part.inputs)).entrant;
    if (!request.prebuilt.empty()) target.parts.back().request.prebuilt += "/" + part.name;
    entrant.name = part.name;
    entrant.runs_in_a_pass = part.runs;
  }
  return target;
}

void use_golden_inputs(const std::string& golden, CheckRequest& request) {
  if (request.inputs.files.empty() && is_folder(golden) &&
      !find_paths(golden, is_folder(request.model) ? "*/input_*.pb" : "input_*.pb").empty())
    request.inputs.files = {golden};
}

Collected collect(const std::vector<Target>& targets, const SessionFlags& session, const ReportFlags& flags) {
  parse_policy(flags);
  for (const Target& target : targets) {
    for (const Target::Part& part : target.parts) require_outputs(flags, part.request.model);
  }
  defer_interrupts();
  const auto runtimes = find_runtimes(session, targets.at(0).parts.at(0).request.timeout_seconds);
  honour_interrupt();

  Evidence evidence{.machine = describe_machine()};
  std::vector<Subject> subjects;
  for (Target target : targets) {
    for (Target::Part& part : target.parts) part.request.has_other_runtimes = runtimes.size() > 1;
    for (const RuntimeLocation& runtime : runtimes) {
      try {
        if (!is_interrupted(evidence)) subjects.push_back(collect_target(target, runtime, evidence));
      } catch (const InputError& error) {
        const std::string& path = target.pipeline ? target.pipeline->folder : target.parts[0].request.model;
        if (targets.size() == 1 || std::string_view(error.what()).contains(path)) throw;
        throw InputError(fmt("{}: {}", path, error.what()), error.help());
      }
    }
  }
  if (is_interrupted(evidence)) subjects.clear();
  return {std::move(evidence), std::move(subjects)};
}

Status conclude(Command command, Evidence evidence, const ReportFlags& flags, Policy policy) {
  evidence.command = command;
  Report report = judge(std::move(evidence), parse_policy(flags, std::move(policy)));
  report.version = WHERERAN_VERSION;
  if (wants_html(flags)) report.media = media_of(report);
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
