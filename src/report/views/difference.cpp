#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

constexpr size_t kMostOperators = 4;

rules::Fact row_of(const rules::Change& change) {
  const char* nothing = change.what.ends_with(" on the CPU") ? "0" : "absent";
  return {change.topic == rules::Topic::Findings ? fmt("[{}]", change.what) : change.what,
          fmt("{} -> {}{}", change.before.value_or(nothing), change.after.value_or(nothing),
              change.is_regression ? "  (regression)" : "")};
}

std::string fallen_text(const rules::SessionReport& session, bool is_first) {
  if (session.lacks_code_for_sm) return "the model would not run";
  if (session.active.empty()) return "the model does not load";
  if (session.placement == rules::Placement::Unknown) return "the placement is unknown";
  if (session.placement == rules::Placement::None) return is_first ? "everything falls back" : "everything";
  const uint64_t nodes = session.cost ? session.cost->cpu_nodes : 0;
  if (!is_first) return nodes == 0 ? "none" : count_text(nodes);
  return fmt("{} {} back", nodes == 0 ? "no node" : counted(nodes, "node"), nodes > 1 ? "fall" : "falls");
}

std::string version_row(const rules::SessionReport& session) {
  const bool is_predicted = session.basis == rules::Basis::Predicted;
  std::string text(is_predicted ? name_of(session.placement) : name_of(session.verdict));
  const rules::Cost cost = session.cost.value_or(rules::Cost{});
  Strings operators;
  for (const rules::OperatorGroup& group : cost.operators) {
    if (group.reason != Reason::ProviderInactive)
      operators.push_back(fmt("{} {} ({})", count_text(group.nodes), group.op, name_of(group.reason)));
  }
  if (!operators.empty())
    text += fmt(": {}; {}", join_some(operators, kMostOperators), rules::copies_text(cost.all_copies(), {}));
  if (session.lacks_code_for_sm) text += fmt("; no code for SM {}", session.sm.value_or(0));
  if (session.timing.p50_ms) text += "; p50 " + time_text(*session.timing.p50_ms);
  return text;
}

}  // namespace

std::vector<Answer> difference_answers(const rules::Difference& difference) {
  const auto& changes = difference.changes;
  const bool has_regressed = std::ranges::any_of(changes, &rules::Change::is_regression);
  const auto is_time = [](const rules::Change& change) {
    return change.topic == rules::Topic::Timing && change.what != "inputs";
  };
  Answer head{"CHANGED", Tone::Plain, difference.after,
              fmt("from {} to {}", rules::shortened(difference.before), rules::shortened(difference.after))};
  if (std::ranges::all_of(changes, is_time)) head.word = changes.empty() ? "UNCHANGED" : "ONLY TIMES CHANGED";
  if (has_regressed) std::tie(head.word, head.tone) = std::pair("REGRESSED", Tone::Bad);
  if (difference.has_prediction)
    head.sentence += ", with a placement that is predicted, so hardware and times are not compared";
  std::vector<Answer> answers{head};
  const auto first =
      std::ranges::find_if(changes, [](const rules::Change& change) { return change.model.has_value(); });
  const bool has_several = std::ranges::any_of(
      changes, [&](const rules::Change& change) { return change.model && change.model != first->model; });
  for (const rules::Change& change : changes) {
    const bool is_apart = has_several && change.model;
    if (is_apart && (answers.size() == 1 || answers.back().subject != *change.model))
      answers.push_back({"IN", Tone::Plain, *change.model, rules::shortened(*change.model)});
    (is_apart ? answers.back() : answers[0]).rows.push_back(row_of(change));
  }
  return answers;
}

std::string runtime_label(const std::vector<rules::SessionReport>& sessions, const rules::SessionReport& session) {
  const auto any_other = [&](const auto& is_such) { return std::ranges::any_of(sessions, is_such); };
  const auto is_elsewhere = [&](const rules::SessionReport& other) {
    return other.runtime.path != session.runtime.path;
  };
  std::string sm =
      any_other([&](const auto& other) { return other.sm != session.sm; }) ? fmt("SM {}", session.sm.value_or(0)) : "";
  if (!sm.empty() && !any_other(is_elsewhere)) return sm;
  std::string label = session.runtime.version.value_or(rules::runtime_home(session.runtime.path));
  if (session.runtime.version && any_other([&](const rules::SessionReport& other) {
        return is_elsewhere(other) && other.runtime.version == session.runtime.version;
      }))
    label += " in " + rules::runtime_home(session.runtime.path);
  return sm.empty() ? label : fmt("{} with {}", label, sm);
}

Answer versions_answer(const std::vector<rules::SessionReport>& sessions) {
  const bool is_predicted = sessions[0].basis == rules::Basis::Predicted;
  const bool is_by_gpu = sessions[0].sm != sessions.back().sm;
  Answer answer{is_by_gpu      ? "PREDICTED BY GPU"
                : is_predicted ? "PREDICTED BY VERSION"
                               : "BY VERSION",
                Tone::Plain, sessions[0].model};
  Strings clauses;
  for (const rules::SessionReport& session : sessions) {
    const std::string label = runtime_label(sessions, session);
    clauses.push_back(fmt("on {}, {}", label, fallen_text(session, clauses.empty())));
    answer.rows.push_back({label, version_row(session)});
  }
  answer.sentence = fmt("{}: {}", rules::shortened(sessions[0].model), join(clauses, "; "));
  return answer;
}

}  // namespace whereran::report::inline views
