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
  request.runtime = find_runtime(session.runtime);
  request.runtime.preload = preload;
  request.runtime.preloaded = preloaded_libraries(request.runtime, preload, request.timeout_seconds);
  honour_interrupt();
  Evidence evidence{.machine = describe_machine()};
  {
    Progress progress;
    const auto show = [&](Step step) { progress.show(fmt("{}...", name_of(step))); };
    evidence.sessions.push_back(collect_session(request, evidence.machine, show));
  }
  Report report = judge(std::move(evidence), policy);
  report.version = WHERERAN_VERSION;
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
