#include "tuning/regression.hpp"

#include "rules/judge.hpp"
#include "rules/nodes/placement.hpp"
#include "util/units.hpp"

namespace whereran::tuning {

std::string how_worse(const Machine& machine, const SessionEvidence& before, const SessionEvidence& after) {
  if (std::string trouble = why_unfit(after); !trouble.empty()) return trouble;
  const rules::Report report = rules::judge({.machine = machine, .sessions = {before, after}}, {});
  const rules::SessionReport& given = report.sessions[0];
  const rules::SessionReport& tried = report.sessions[1];
  if (tried.outputs.result == rules::OutputResult::Mismatch && given.outputs.result != rules::OutputResult::Mismatch)
    return "its outputs differ from the CPU's";
  if (given.verdict == rules::Verdict::Cpu) return "";
  if (tried.placement == rules::Placement::Unknown)
    return given.placement == rules::Placement::Unknown ? "" : "with it, where the nodes run cannot be told";
  const auto on_cpu = [](const rules::SessionReport& session) { return session.cost ? session.cost->cpu_nodes : 0; };
  const bool is_worse = tried.placement == rules::Placement::None ? given.placement != rules::Placement::None
                                                                  : given.cost && on_cpu(tried) > on_cpu(given);
  if (is_worse)
    return fmt("it puts {} on the CPU, in place of {}", counted(on_cpu(tried), "node"), count_text(on_cpu(given)));
  return tried.hardware > given.hardware ? fmt("with it, the hardware is {}", name_of(tried.hardware)) : "";
}

std::string why_unfit(const SessionEvidence& session) {
  if (session.seen.timing.runs == 0 || session.seen.run_failure || session.ending.end != End::Finished)
    return "it does not run to the end";
  const rules::ProviderOrder provider_order(session);
  for (const ProviderChoice& choice : session.request.providers) {
    if (!has(provider_order.active, choice.id)) return choice.id + " does not load it";
  }
  return provider_order.accelerators.empty() && !provider_order.wanted.empty() ? "no accelerator loads it" : "";
}

}  // namespace whereran::tuning
