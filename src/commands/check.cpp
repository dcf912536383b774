#include "commands/arguments.hpp"
#include "commands/console.hpp"
#include "host/machine.hpp"
#include "host/runtime_finder.hpp"
#include "model/model_file.hpp"
#include "rules/judge.hpp"
#include "runtime/supervisor.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/process.hpp"

namespace whereran {

Status run_check(const SessionFlags& session, const ReportFlags& flags) {
  CheckRequest request = parse_request(session);
  const Policy policy = parse_policy(flags);
  identify_model(request.model);
  require_outputs(flags);
  for (const auto& path : flags.outputs) {
    if (real_path(path) == real_path(request.model)) throw InputError(fmt("--output: {} is the model itself", path));
  }

  defer_interrupts();
  request.runtime = find_runtime(session.runtime);
  honour_interrupt();
  Evidence evidence{.machine = describe_machine()};
  {
    Progress progress;
    evidence.sessions.push_back(collect_check(request, [&](Step step) { progress.show(fmt("{}...", name_of(step))); }));
  }
  Report report = judge(std::move(evidence), policy);
  report.version = WHERERAN_VERSION;
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
