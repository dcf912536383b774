#include <set>

#include "rules/bench/bench.hpp"
#include "rules/phrases.hpp"

namespace whereran::rules::inline bench {
namespace {

/// A part that is on the CPU beside one that is not makes the whole partial.
Verdict verdict_of(const Pipeline& pipeline, const std::vector<SessionReport>& sessions) {
  std::set<Verdict> verdicts;
  for (const PipelinePart& part : pipeline.parts) verdicts.insert(sessions[part.session].verdict);
  if (verdicts.size() == 1) return *verdicts.begin();
  if (verdicts.contains(Verdict::Emulated)) return Verdict::Emulated;
  const bool has_cpu_work = verdicts.contains(Verdict::Fallback) || verdicts.contains(Verdict::Partial);
  return has_cpu_work ? Verdict::Partial : Verdict::Unproven;
}

std::string asked_text(const std::vector<ProviderChoice>& providers) {
  Strings parts;
  for (const ProviderChoice& choice : providers) parts.push_back(choice_text(choice));
  return join(parts, "+");
}

/// What fell back is never under an accelerator's name.
std::string provider_text(const SessionSpec& request, const SessionReport& session) {
  std::vector<ProviderChoice> loaded = request.providers;
  for (size_t i = 0; request.providers.empty() && i + 1 < session.active.size(); ++i)
    loaded.push_back({session.active[i]});
  std::erase_if(loaded, [&](const ProviderChoice& choice) { return !has(session.active, choice.id); });
  if (session.verdict == Verdict::Fallback) return "cpu (fallback)";
  return loaded.empty() ? std::string(kCpu) : asked_text(loaded);
}

struct Subject {
  std::string path;
  size_t session;
  std::optional<size_t> pipeline;
};

Strings labels_of(const std::vector<Subject>& subjects, const Evidence& evidence, const Report& report) {
  const auto request_of = [&](const Subject& subject) -> auto& { return evidence.sessions[subject.session].request; };
  const auto varies = [&](auto text_of) {
    return std::ranges::any_of(subjects, [&](const Subject& other) { return text_of(other) != text_of(subjects[0]); });
  };
  std::set<std::string> paths;
  std::set<std::string> names;
  for (const Subject& subject : subjects) {
    paths.insert(subject.path);
    names.insert(last_names(subject.path, 1));
  }
  Strings labels;
  for (const Subject& subject : subjects) {
    const SessionReport& session = report.sessions[subject.session];
    Strings words;
    if (paths.size() > 1) words.push_back(last_names(subject.path, names.size() == paths.size() ? 1 : 2));
    if (varies([&](const Subject& other) { return asked_text(request_of(other).providers); }))
      words.push_back(provider_text(request_of(subject), session));
    if (varies([&](const Subject& other) { return request_of(other).runtime.library; }))
      words.push_back("ORT " + session.runtime.version.value_or("?"));
    if (varies([&](const Subject& other) { return report.sessions[other.session].sm; }))
      words.push_back(fmt("SM {}", session.sm.value_or(0)));
    std::string label = words.empty() ? last_names(subject.path, 1) : join(words, " ");
    if (has(labels, label)) label += fmt(" #{}", labels.size() + 1);
    labels.push_back(label);
  }
  return labels;
}

}  // namespace

void add_subjects(const Evidence& evidence, Report& report) {
  if (evidence.pipelines.empty() && evidence.command != Command::Bench) return;
  std::vector<Subject> subjects;
  std::set<size_t> parts;
  for (const Pipeline& pipeline : evidence.pipelines) {
    // It is labelled as a fallback only if every part is one.
    const PipelinePart typical = std::ranges::min(pipeline.parts, {}, [&](const PipelinePart& part) {
      return report.sessions[part.session].verdict == Verdict::Fallback;
    });
    subjects.push_back({pipeline.folder, typical.session, report.pipelines.size()});
    report.pipelines.push_back({pipeline, verdict_of(pipeline, report.sessions)});
    for (const PipelinePart& part : pipeline.parts) parts.insert(part.session);
  }
  for (size_t i = 0; i < report.sessions.size(); ++i) {
    if (!parts.contains(i)) subjects.push_back({report.sessions[i].model, i});
  }
  std::ranges::sort(subjects, {}, &Subject::session);
  const Strings labels = labels_of(subjects, evidence, report);
  for (size_t i = 0; i < subjects.size(); ++i) {
    const auto label = subjects.size() > 1 && !evidence.gate ? std::optional(labels[i]) : std::nullopt;
    report.sessions[subjects[i].session].label = label;
    if (!subjects[i].pipeline) continue;
    PipelineReport& pipeline = report.pipelines[*subjects[i].pipeline];
    pipeline.label = label;
    for (const PipelinePart& part : pipeline.parts)
      report.sessions[part.session].label = label ? fmt("{} of {}", part.name, *label) : part.name;
  }
}

}  // namespace whereran::rules::inline bench
