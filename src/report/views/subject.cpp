#include "report/views/bench.hpp"
#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

std::string part_text(const rules::SessionReport& session) {
  const Answer answer = verdict_answer(session);
  const auto assigned = std::ranges::find(answer.rows, "assigned", &rules::Fact::label);
  std::string text =
      fmt("{}: {}", lower(answer.word), assigned != answer.rows.end() ? assigned->text : session.summary);
  if (!session.inputs.empty()) text += fmt("; {} {}", session.inputs[0].name, shape_text(session.inputs[0].dims));
  if (session.outputs.result == rules::OutputResult::Mismatch) text += "; its outputs differ";
  return text;
}

Answer pipeline_answer(const rules::PipelineReport& pipeline, const std::vector<const rules::SessionReport*>& parts) {
  rules::SessionReport whole{.model = pipeline.folder,
                             .automatic = parts[0]->automatic,
                             .basis = parts[0]->basis,
                             .verdict = pipeline.verdict};
  const auto is_full = [](const rules::SessionReport* part) { return part->placement == rules::Placement::Full; };
  if (std::ranges::all_of(parts, is_full)) whole.placement = rules::Placement::Full;
  Answer answer = verdict_answer(whole);
  answer.sentence = fmt(
      "{}{}: {}", rules::shortened(pipeline.folder), pipeline.label ? fmt(" ({})", *pipeline.label) : "",
      pipeline.family ? fmt("{}, at {}x{}", *pipeline.family, pipeline.width.value_or(0), pipeline.height.value_or(0))
                      : counted(parts.size(), "model"));
  answer.rows.clear();
  for (const std::string_view label : {"requested", "loaded", "hardware"}) {
    for (const rules::SessionReport* part : parts) {
      for (const rules::Fact& row : verdict_answer(*part).rows) {
        if (row.label == label) add_unique(answer.rows, row);
      }
    }
  }
  for (size_t i = 0; i < parts.size(); ++i) answer.rows.push_back({pipeline.parts[i].name, part_text(*parts[i])});
  return answer;
}

void add_pipeline(const rules::Report& report, const rules::PipelineReport& pipeline, std::vector<Answer>& answers) {
  std::vector<const rules::SessionReport*> parts;
  std::vector<Timed> timed;
  for (const PipelinePart& part : pipeline.parts) {
    if (parts.emplace_back(&report.sessions.at(part.session))->bench) timed.push_back({part.name, parts.back()});
  }
  answers.push_back(pipeline_answer(pipeline, parts));
  if (!timed.empty()) answers.push_back(pass_answer(pipeline, timed));
  if (auto outputs = outputs_answer(parts)) answers.push_back(std::move(*outputs));
}

}  // namespace

std::vector<Answer> subject_answers(const rules::Report& report) {
  std::vector<bool> is_part(report.sessions.size());
  for (const rules::PipelineReport& pipeline : report.pipelines) {
    for (const PipelinePart& part : pipeline.parts) is_part.at(part.session) = true;
  }
  std::vector<Answer> answers;
  std::vector<Timed> timed;
  for (size_t i = 0; i < report.sessions.size(); ++i) {
    if (is_part[i]) continue;
    const rules::SessionReport& session = report.sessions[i];
    const auto outputs = outputs_answer({&session});
    Answer& answer = answers.emplace_back(verdict_answer(session));
    std::erase_if(answer.rows, [&](const rules::Fact& row) {
      return session.label || (row.label == "executed" && (session.bench || outputs)) ||
             (row.label == "outputs" && outputs);
    });
    if (session.label && *session.label != rules::last_names(session.model, 1))
      answer.sentence = fmt("{}: {}", *session.label, answer.sentence);
    if (outputs) answers.push_back(*outputs);
    if (session.bench) timed.push_back({session.label.value_or(""), &session});
  }
  if (!timed.empty()) answers.push_back(times_answer(timed));
  if (timed.size() == 1 && !timed[0].name.empty())
    answers.back().sentence = fmt("{}: {}", timed[0].name, answers.back().sentence);
  for (const rules::PipelineReport& pipeline : report.pipelines) add_pipeline(report, pipeline, answers);
  if (!report.generations.empty()) answers.push_back(generation_answer(report));
  return answers;
}

}  // namespace whereran::report::inline views
