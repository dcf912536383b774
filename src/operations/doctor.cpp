#include "operations/doctor.hpp"

#include "client/collect.hpp"
#include "host/log_reader.hpp"
#include "host/machine.hpp"
#include "operations/targets.hpp"
#include "util/encoding.hpp"

namespace whereran::operations {

Result<rules::Report> doctor(const DoctorOptions& options, const os::Context& context) {
  return perform(context, [&] {
    if (options.runtime.runtimes.size() > 1) throw InputError("<<runtime>>: doctor looks at one at a time");
    SessionSpec spec = config::spec_of({options.runtime});
    Evidence evidence{.machine = host::describe_machine()};
    try {
      spec.runtime = find_runtimes(options.runtime, context).at(0);
      evidence.sessions.push_back(client::collect_readiness(
          spec, context, [&](std::string_view step) { context.on_progress(fmt("{}...", step)); }));
    } catch (const InputError& error) {
      if (error.error().kind != ErrorKind::NoRuntime) throw;
      evidence.lacks_runtime = true;
    }
    return conclude(Command::Doctor, std::move(evidence), policy_of(options.allowances));
  });
}

Result<rules::Report> diagnose_log(const std::string& path, const config::Allowances& allowances) {
  return perform({}, [&] {
    if (lower(path).ends_with(".onnx") || lower(path).ends_with(".ort"))
      throw InputError(fmt("{} is a model, and not a log", path), fmt("try `whereran check {}`", shell_quote(path)));
    const std::string start = os::is_file(path) ? decode_text(os::read_text(path, 128).value_or("")) : "";
    if (start.starts_with('{') && start.contains("\"schema\":") && start.contains("\"command\":"))
      throw InputError(fmt("{} is a report, and not a log", path), fmt("try `whereran report {}`", shell_quote(path)));
    return conclude(Command::Doctor, {.log = host::read_log(path)}, policy_of(allowances));
  });
}

}  // namespace whereran::operations
