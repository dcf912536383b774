#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

/// The rest of each kind share a row.
constexpr size_t kMostNamed = 12;
/// Below this share, the time that the application waited for whereran is shown as part of everything else.
constexpr double kNegligible = 0.005;

std::string ending_text(const Application& application) {
  if (application.was_stopped) return "was stopped by --strict after";
  if (application.signal) return fmt("ended by {} after", *application.signal);
  if (application.exit_status.value_or(0) != 0) return fmt("exited with status {} after", *application.exit_status);
  return "took";
}

std::string runs_text(const TimePart& part) {
  std::string text = counted(part.count.value_or(0), "run");
  Strings steps;
  for (const StepTimes& step : part.steps) {
    steps.push_back(fmt("{}, p50 {}, p95 {}", counted(step.count, fmt("{} step", step.kind)), time_text(step.p50_ms),
                        time_text(step.p95_ms)));
  }
  if (!steps.empty()) return join(steps, "; ");
  if (part.first_run_ms) text += "; first " + time_text(*part.first_run_ms);
  if (part.p50_ms && part.p95_ms) text += fmt(", p50 {}, p95 {}", time_text(*part.p50_ms), time_text(*part.p95_ms));
  return text;
}

/// The parts that get a row each. They still add up.
std::vector<TimePart> shown_parts(const Application& application) {
  std::vector<TimePart> parts;
  std::map<Spent, size_t> named;
  double unshown = 0;
  for (const TimePart& part : application.time) {
    if (part.on == Spent::Held && part.ms < kNegligible * application.wall_ms) {
      unshown += part.ms;
    } else if (!part.name || ++named[part.on] <= kMostNamed) {
      parts.push_back(part);
    } else if (named[part.on] == kMostNamed + 1) {
      parts.push_back({.on = part.on, .name = "the others", .ms = part.ms, .count = part.count});
    } else {
      parts.back().ms += part.ms;
      parts.back().count = parts.back().count.value_or(0) + part.count.value_or(0);
    }
  }
  if (!parts.empty()) parts.back().ms += unshown;
  return parts;
}

rules::Fact row_of(const TimePart& part, double wall_ms) {
  constexpr std::array kLabels{"start-up",         "model loading",        "inference",
                               "stage's own code", "waiting for whereran", "everything else"};
  std::string text = fmt("{:>7} {:>6}", time_text(part.ms), share_text(wall_ms > 0 ? part.ms / wall_ms : 0));
  const std::string name = rules::shortened(part.name.value_or(""));
  if (part.on == Spent::Inference)
    text += fmt("  {}{}: {}", name, part.provider ? " with " + *part.provider : "", runs_text(part));
  if (part.on == Spent::Stage) text += fmt("  {}: {}", name, counted(part.count.value_or(0), "time"));
  return {kLabels.at(static_cast<size_t>(part.on)), text};
}

/// Each with the models and the stages inside it, so these do not add up.
Table stages_table(const Application& application) {
  Table table{.header = {"stage", "whole time", "in the models"}};
  for (const TimePart& part : application.time) {
    if (!part.total_ms || table.rows.size() == kMostNamed) continue;
    table.rows.push_back({rules::shortened(part.name.value_or("")), time_text(*part.total_ms),
                          share_text(*part.total_ms > 0 ? part.model_ms.value_or(0) / *part.total_ms : 0)});
  }
  return table;
}

}  // namespace

Answer time_answer(const Application& application) {
  Answer answer{"TIME", Tone::Plain, application.command,
                fmt("{} {} {}", application.command, ending_text(application), time_text(application.wall_ms))};
  double inference = 0;
  for (const TimePart& part : application.time) inference += part.on == Spent::Inference ? part.ms : 0;
  if (inference > 0 && application.wall_ms > 0) {
    const double share = inference / application.wall_ms;
    answer.sentence += fmt(": inference is {} of this job, so a GPU twice as fast saves {} at most", share_text(share),
                           share_text(share / 2));
  }
  if (std::ranges::none_of(application.time, [](const TimePart& part) { return part.name.has_value(); })) return answer;
  for (const TimePart& part : shown_parts(application)) answer.rows.push_back(row_of(part, application.wall_ms));
  if (Table stages = stages_table(application); !stages.rows.empty()) answer.tables = {std::move(stages)};
  return answer;
}

}  // namespace whereran::report::inline views
