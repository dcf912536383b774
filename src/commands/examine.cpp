#include "commands/examine.hpp"

#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "host/machine.hpp"
#include "host/packages.hpp"
#include "host/runtime_finder.hpp"
#include "rules/judge.hpp"
#include "runtime/collect.hpp"
#include "util/process.hpp"

namespace whereran {

Status examine(CheckRequest request, const SessionFlags& session, const ReportFlags& flags) {
  const Policy policy = parse_policy(flags);
  const Preload preload = parse_preload(session.preload.value_or("none"));
  require_outputs(flags, request.model);

  defer_interrupts();
  std::vector<RuntimeLocation> runtimes;
  for (const auto& given : session.runtimes) {
    RuntimeLocation found = find_runtime(given);
    if (!std::ranges::contains(runtimes, found.library, &RuntimeLocation::library))
      runtimes.push_back(std::move(found));
  }
  if (runtimes.empty()) runtimes.push_back(find_runtime(std::nullopt));
  for (RuntimeLocation& runtime : runtimes) {
    runtime.preload = preload;
    runtime.preloaded = preloaded_libraries(runtime, preload, request.timeout_seconds);
  }
  honour_interrupt();

  Evidence evidence{.machine = describe_machine()};
  for (const RuntimeLocation& runtime : runtimes) {
    Progress progress;
    const auto show = [&](Step step) { progress.show(fmt("{}...", name_of(step))); };
    request.runtime = runtime;
    if (evidence.sessions.emplace_back(collect_session(request, evidence.machine, show)).ending.end == End::Interrupted)
      break;
  }
  Report report = judge(std::move(evidence), policy);
  report.version = WHERERAN_VERSION;
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
