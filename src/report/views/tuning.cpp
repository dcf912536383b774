#include "report/views/commands.hpp"
#include "rules/gate/engine.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::report::inline views {
namespace {

std::string change_text(double ratio) {
  if (ratio < 0.02) return fmt("{:.1f}%", std::max(100 * (ratio - 1), -99.9));
  const long percent = std::lround(100 * (ratio - 1));
  return percent == 0 ? "0%" : fmt("{:+}%", percent);
}

std::string estimate_text(const Estimate& ratio) {
  return change_text(ratio.value) +
         (ratio.low && ratio.high ? fmt(" ({} to {})", change_text(*ratio.low), change_text(*ratio.high)) : "");
}

/// For throughput, more is better.
Estimate as_shown(Goal goal, const Estimate& ratio) {
  const auto inverse = [](double value) { return 1 / value; };
  return goal == Goal::Throughput
             ? Estimate{1 / ratio.value, ratio.high.transform(inverse), ratio.low.transform(inverse)}
             : ratio;
}

std::string_view timed_text(Goal goal) { return goal == Goal::Memory ? "p50" : name_of(goal); }

std::string figures_text(const Figures& figures) {
  std::string text = fmt("p50 {}, p95 {}, {} runs per second", fine_time_text(figures.p50_ms),
                         fine_time_text(figures.p95_ms), figure_text(figures.runs_per_second));
  if (figures.device_bytes) text += fmt(", {} on the device", rules::size_text(*figures.device_bytes));
  if (figures.host_bytes) text += fmt(", {} RSS", rules::size_text(*figures.host_bytes));
  return text;
}

Table trials_table(const Tuning& tuning, std::vector<rules::Fact>& rows) {
  std::vector<Trial> trials = tuning.trials;
  const auto rank = [&](const Trial& trial) {
    const SideBySide duel = trial.duel.value_or(SideBySide{});
    return std::pair(trial.outcome, tuning.goal == Goal::Memory ? duel.memory_ratio : duel.time_ratio.value);
  };
  std::ranges::stable_sort(trials, {}, rank);
  const auto is_on_device = [](const Trial& trial) { return trial.duel && trial.duel->given.device_bytes; };
  Table table{"",
              {"setting (tested alone)", "result", fmt("{} (99% interval)", timed_text(tuning.goal)),
               std::ranges::any_of(trials, is_on_device) ? "device memory" : "RSS"}};
  std::map<std::string, Strings> skipped;
  for (const Trial& trial : trials) {
    if (trial.outcome == Outcome::Skipped) {
      skipped[trial.reason].push_back(trial.setting);
    } else if (!trial.reason.empty()) {
      rows.push_back(
          {trial.outcome == Outcome::Rejected ? "rejected" : "not used", trial.setting + ": " + trial.reason});
    }
    if (!trial.duel) continue;
    std::string result(name_of(trial.outcome));
    if (trial.outcome == Outcome::Better && !trial.duel->time_ratio.is_supported && tuning.goal != Goal::Memory)
      result = "maybe";
    table.rows.push_back({trial.setting, has(tuning.chosen, trial.setting) ? "chosen" : result,
                          estimate_text(as_shown(tuning.goal, trial.duel->time_ratio)),
                          trial.duel->memory_ratio.transform(change_text).value_or("")});
  }
  for (const auto& [reason, settings] : skipped) rows.push_back({"not tried", join_some(settings, 4) + ": " + reason});
  return table;
}

void add_snippets(const Snippets& snippets, Answer& answer) {
  answer.listings = {{"whereran.toml", snippets.toml}, {"Python", snippets.python}, {"C++", snippets.cpp, true}};
}

std::string cold_text(const ColdStart& start) {
  return fmt("{} (session {}, first run {})", fine_time_text(start.total_ms), time_text(start.session_ms),
             time_text(start.first_run_ms));
}

}  // namespace

Answer tuning_answer(const Tuning& tuning, const rules::SessionReport& session) {
  const std::string model = rules::shortened(session.model);
  if (!tuning.obstacle.empty()) return {"NOT TUNED", Tone::Bad, session.model, fmt("{}: {}", model, tuning.obstacle)};
  const auto tried = static_cast<uint64_t>(
      std::ranges::count_if(tuning.trials, [](const Trial& trial) { return trial.outcome != Outcome::Skipped; }));
  Answer answer{"NO GAIN", Tone::Plain, session.model,
                fmt("for {}, the settings as given are as good as the {} tried", name_of(tuning.goal), tried)};
  if (!tuning.is_conclusive)
    answer = {"INCONCLUSIVE", Tone::Doubtful, session.model,
              fmt("no gain was confirmed, and none is ruled out: {}",
                  session.verdict == rules::Verdict::Fallback ? "fix the CPU fallback first" : "raise --budget")};
  const Confirmation confirmation = tuning.confirmation.value_or(Confirmation{});
  if (!tuning.chosen.empty() && confirmation.duel) {
    const SideBySide& duel = *confirmation.duel;
    const std::string time =
        fmt("{} {}", timed_text(tuning.goal), estimate_text(as_shown(tuning.goal, duel.time_ratio)));
    answer = {"TUNED", Tone::Good, session.model,
              fmt("{}{} with {}",
                  tuning.goal == Goal::Memory ? fmt("memory {} and ", change_text(duel.memory_ratio.value_or(1))) : "",
                  time, join(tuning.chosen))};
    answer.rows = {{"before", figures_text(duel.given)},
                   {"after", figures_text(duel.tried)},
                   {"confirmed", fmt("in {} pairs of fresh processes{}", confirmation.pairs,
                                     tuning.outputs_are_checked ? ", with the same outputs on different inputs" : "")}};
    if (tuning.holds_for_one_shape) answer.rows.push_back({"valid for", "these shapes only"});
  } else if (!confirmation.settings.empty()) {
    answer.rows.push_back({"unconfirmed", fmt("{}: {}", join(confirmation.settings), confirmation.doubt)});
  }
  Strings fused;
  for (const rules::Fusion& fusion : session.fusions.value_or(std::vector<rules::Fusion>{}))
    fused.push_back(fmt("{} {} of {}", name_of(fusion.kind), fusion.fused, fusion.fused + fusion.unfused));
  if (!fused.empty()) answer.rows.push_back({"fused", join(fused)});
  const Table table = trials_table(tuning, answer.rows);
  if (!table.rows.empty()) answer.tables.push_back(table);
  answer.rows.push_back(
      {"searched", fmt("{} in {}{}", counted(tried, "setting"), time_text(1000 * tuning.seconds),
                       tuning.concurrency > 1 ? fmt(", {} runs at a time", tuning.concurrency) : "")});
  if (tuning.snippets) add_snippets(*tuning.snippets, answer);
  return answer;
}

Answer prebuild_answer(const rules::Report& report) {
  const Prebuild& prebuild = *report.prebuild;
  const std::string folder = rules::shortened(prebuild.folder);
  Answer answer{"NOT BUILT", Tone::Bad, prebuild.folder, folder + " was not changed"};
  // A provider that runs node by node may still compile kernels as it starts.
  const bool is_compiled = std::ranges::all_of(report.sessions, [](const rules::SessionReport& session) {
    return session.engine && session.engine->kind <= Artifact::Context;
  });
  std::string proof =
      fmt("a fresh process loads it {}", is_compiled ? "and compiles nothing" : "with its graph optimised already");
  for (const rules::SessionReport& session : report.sessions) {
    const std::string_view key = session.active.empty() ? "" : descriptor_of(session.active[0]).build.kernel_cache;
    if (is_compiled && !key.empty())
      proof = fmt("a fresh process loads its engine, and still compiles kernels unless {} names a cache", key);
  }
  const Tone tone = report.status == Status::Passed ? Tone::Good : Tone::Plain;
  if (prebuild.is_installed) answer = {"BUILT", tone, prebuild.folder, fmt("{}: {}", folder, proof)};
  if (prebuild.is_verifying) {
    const auto raises = [&](Code code) { return std::ranges::contains(report.findings, code, &rules::Finding::code); };
    answer = {"CURRENT", tone, prebuild.folder, fmt("{} is for this set-up, and {}", folder, proof)};
    if (raises(Code::EngineUnverified))
      answer = {"UNVERIFIED", Tone::Doubtful, prebuild.folder, fmt("it is not known whether {} is current", folder)};
    if (raises(Code::EngineStale) || raises(Code::EngineRebuilt))
      answer = {"STALE", Tone::Bad, prebuild.folder, folder + " has to be built again"};
  }
  Table table{"", {"built", "size", "cold start, original", "cold start, prebuilt", "outputs"}};
  for (const BuiltPart& part : prebuild.is_installed ? prebuild.parts : std::vector<BuiltPart>{}) {
    if (!part.kind || !part.before || !part.after) continue;
    const std::string prefix = part.name.empty() ? "" : part.name + ": ";
    table.rows.push_back({prefix + std::string(name_of(*part.kind)), rules::size_text(part.bytes),
                          prebuild.parts.size() > 1 ? fine_time_text(part.before->total_ms) : cold_text(*part.before),
                          prebuild.parts.size() > 1 ? fine_time_text(part.after->total_ms) : cold_text(*part.after),
                          part.outputs_are_checked ? "the same" : "unchecked"});
    for (const FailedBuild& failure : part.failures)
      answer.rows.push_back({"not used", fmt("{}{}: {}", prefix, rules::artifact_text(failure.kind), failure.reason)});
    Strings ranges;
    for (const ShapeRange& range : part.shapes) {
      if (range.min != range.max)
        ranges.push_back(fmt("{} {} to {}", range.input, shape_text(range.min), shape_text(range.max)));
    }
    if (!ranges.empty()) answer.rows.push_back({"shapes", prefix + join_some(ranges, 3)});
    if (!part.snippets) continue;
    if (prebuild.parts.size() == 1) add_snippets(*part.snippets, answer);
    if (prebuild.parts.size() > 1) answer.listings.push_back({"Python, for " + part.name, part.snippets->python, true});
  }
  if (!table.rows.empty()) answer.tables.push_back(table);
  return answer;
}

std::string engine_text(const rules::EngineResult& engine) {
  Strings parts{
      fmt("{} in {}", rules::artifact_text(engine.kind.value_or(Artifact::Cache)), rules::shortened(engine.folder))};
  if (engine.is_current) parts.emplace_back(*engine.is_current ? "current" : "stale");
  if (!engine.is_current)
    parts.emplace_back(engine.kind ? "its source model is not available to compare" : "no manifest");
  if (engine.was_rebuilt == true) parts.emplace_back("compiled again");
  return join(parts, "; ");
}

Table fusions_table(const rules::SessionReport& session) {
  Table table{"Fused kernels", {"kind", "fused", "unfused", "of the nodes", "of the arithmetic"}};
  for (const rules::Fusion& fusion : session.fusions.value_or(std::vector<rules::Fusion>{})) {
    const bool has_rest = fusion.unfused > 0;
    table.rows.push_back({std::string(name_of(fusion.kind)), count_text(fusion.fused), count_text(fusion.unfused),
                          has_rest ? share_text(fusion.unfused_node_share) : "",
                          has_rest ? fusion.unfused_arithmetic_share.transform(share_text).value_or("") : ""});
  }
  return table;
}

}  // namespace whereran::report::inline views
