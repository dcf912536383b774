#include "report/views/commands.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

/// So that any model fits one screen. -v lists every node.
constexpr size_t kMostKinds = 8;

std::string subject_text(const std::string& op, const Strings& nodes) {
  return fmt("{} ({})", op, nodes.size() == 1 ? nodes[0] : counted(nodes.size(), "node"));
}

/// One row for the nodes that have the same operator and the same text.
void add_kinds(const char* label, const std::vector<std::array<std::string, 3>>& nodes,
               std::vector<rules::Fact>& rows) {
  std::vector<std::pair<std::pair<std::string, std::string>, Strings>> kinds;
  for (const auto& [node, op, text] : nodes) {
    const auto kind = std::ranges::find(kinds, std::pair(op, text), [](const auto& each) { return each.first; });
    (kind == kinds.end() ? kinds.emplace_back(std::pair(op, text), Strings{}) : *kind).second.push_back(node);
  }
  for (size_t i = 0; i < std::min(kinds.size(), kMostKinds); ++i)
    rows.push_back({label, fmt("{}: {}", subject_text(kinds[i].first.first, kinds[i].second), kinds[i].first.second)});
  if (kinds.size() > kMostKinds)
    rows.push_back({label, fmt("{} of node (-v lists them)", counted(kinds.size() - kMostKinds, "more kind"))});
}

std::string rewrite_text(const NodeRewrite& rewrite, const FixedModel& model) {
  if (rewrite.rule == "opset") return fmt("unchanged, and taken at opset {}", model.opset_after);
  if (rewrite.rule == "no-longer-needed") return "removed, because no node needs it now";
  return fmt("{}, {}", rewrite.rule, rewrite.exact ? "exact" : "inexact: it " + rewrite.change);
}

std::string comparison_text(const ShapeComparison& comparison) {
  const std::string error =
      comparison.relative_error ? fmt("a relative error of {:.2g}", *comparison.relative_error) : "a different shape";
  const std::string rounding = comparison.rounding_error ? fmt("rounding alone gives the original an error of {:.3g}",
                                                               *comparison.rounding_error)
                                                         : "rounding alone changes the original's shape too";
  const std::string at = comparison.shapes.empty() ? "" : fmt(" (at {})", comparison.shapes);
  switch (comparison.agreement) {
    case Agreement::Match:
      return fmt("match the original's{}{}", comparison.relative_error ? ", with " + error : "", at);
    case Agreement::Approximate:
      return fmt("near the original's: {} has {}{}{}", comparison.output, error,
                 comparison.cosine ? fmt(" and a cosine of {:.4f}", *comparison.cosine) : "", at);
    case Agreement::Sensitive:
      return fmt("{} has {}, because the model is sensitive: {}. Each rewrite passed its own test{}", comparison.output,
                 error, rounding, at);
    case Agreement::Wrong:
      if (!comparison.rounding_error)
        return fmt("wrong: {} has {}, which rounding does not explain{}", comparison.output, error, at);
      return fmt("wrong: {} has {}, and {}{}", comparison.output, error, rounding, at);
    case Agreement::Unjudged: break;
  }
  return fmt("cannot be compared, because they are random or unreadable. Each rewrite passed its own test{}", at);
}

std::string speed_text(const FixedModel& model, const rules::SessionReport& session) {
  if (model.speed) {
    const Estimate& ratio = model.speed->time_ratio;
    return fmt("a run takes {:.2f} of the original's time{}, timed side by side", ratio.value,
               ratio.low && ratio.high ? fmt(" ({:.2f} to {:.2f})", *ratio.low, *ratio.high) : "");
  }
  return fmt("not measured, because {}", session.basis == rules::Basis::Predicted ? "this is a prediction"
                                         : session.hardware == rules::Hardware::Software
                                             ? "the provider's device is really the CPU"
                                             : "no run on real hardware could be timed");
}

Table before_and_after(const rules::Report& report, const FixedModel& model) {
  Table table{"", {"", "placement", "CPU nodes", "copies", "CPU's arithmetic", "nodes", "p50", "size"}};
  for (const size_t index : model.sessions) {
    for (const bool is_after : {false, true}) {
      const rules::SessionReport& session = (is_after ? report.sessions : report.unfixed).at(index);
      const rules::Cost cost = session.cost.value_or(rules::Cost{});
      const bool is_timed = model.speed && index == model.sessions[0];
      table.rows.push_back(
          {fmt("{}{}", is_after ? "after" : "before",
               model.sessions.size() > 1 ? ", ORT " + session.runtime.version.value_or("?") : ""),
           std::string(name_of(session.placement)), count_text(cost.cpu_nodes), count_text(cost.all_copies()),
           cost.cpu_arithmetic_share ? share_text(*cost.cpu_arithmetic_share) : "", count_text(rules::node_count(cost)),
           is_timed ? fine_time_text((is_after ? model.speed->tried : model.speed->given).p50_ms) : "-",
           rules::size_text(is_after ? model.bytes_after : model.bytes_before)});
    }
  }
  return table;
}

Answer model_answer(const rules::Report& report, size_t index) {
  const FixedModel& model = report.fix->models[index];
  const rules::SessionReport& session = report.sessions.at(model.sessions[0]);
  const std::string name = model.name.empty() ? rules::shortened(model.original) : model.name;
  const bool is_full = std::ranges::all_of(
      model.sessions, [&](size_t at) { return report.sessions[at].placement == rules::Placement::Full; });
  Answer answer{is_full ? "NOTHING TO FIX" : "NOT FIXED", is_full ? Tone::Plain : Tone::Bad, model.original,
                fmt("{} was not rewritten: {}", name, model.obstacle)};
  if (!model.path.empty()) {
    answer = {is_full ? "FIXED" : "IMPROVED", is_full ? Tone::Good : Tone::Doubtful, model.original,
              fmt("{} was rewritten as {}", name, model.path)};
    answer.tables = {before_and_after(report, model)};
  }
  if (!model.path.empty() && model.opset_after != model.opset_before)
    answer.rows.push_back({"opset", fmt("moved from {} to {}", model.opset_before, model.opset_after)});
  std::vector<std::array<std::string, 3>> rewrites;
  std::vector<std::array<std::string, 3>> left;
  for (const NodeRewrite& rewrite : report.fix->rewrites) {
    if (rewrite.model == index) rewrites.push_back({rewrite.node, rewrite.op, rewrite_text(rewrite, model)});
  }
  for (const LeftNode& node : report.fix->left) {
    if (node.model == index) left.push_back({node.node, node.op, node.why});
  }
  add_kinds("rewritten", rewrites, answer.rows);
  add_kinds("left", left, answer.rows);
  for (const ShapeComparison& comparison : model.comparisons) {
    if (!model.path.empty() || comparison.agreement == Agreement::Wrong)
      answer.rows.push_back({"outputs", comparison_text(comparison)});
  }
  if (!model.path.empty() || model.speed) answer.rows.push_back({"speed", speed_text(model, session)});
  if (const auto& offer = model.inexact) {
    answer.rows.push_back({"--inexact", fmt("would give {}, with {} on the CPU and {}. It {}",
                                            counted(offer->nodes, "node"), count_text(offer->cpu_nodes),
                                            rules::copies_text(offer->copies, {}), join(offer->changes, ", and "))});
  }
  return answer;
}

}  // namespace

std::vector<Answer> fix_answers(const rules::Report& report) {
  std::vector<Answer> answers;
  for (size_t index = 0; index < report.fix->models.size(); ++index) answers.push_back(model_answer(report, index));
  return answers;
}

std::vector<Table> fix_tables(const Fix& fix) {
  Table rewrites{"Rewrites", {"operator", "rule", "exact", "new nodes", "name"}};
  Table left{"Left on the CPU", {"operator", "name", "why"}};
  for (const NodeRewrite& each : fix.rewrites)
    rewrites.rows.push_back({each.op, each.rule, each.exact ? "yes" : "no", count_text(each.nodes), each.node});
  for (const LeftNode& each : fix.left) left.rows.push_back({each.op, each.node, each.why});
  return {rewrites, left};
}

}  // namespace whereran::report::inline views
