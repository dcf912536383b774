#include "operations/watch.hpp"

#include "os/file.hpp"
#include "os/folder.hpp"

namespace whereran::operations {
namespace {

std::vector<watch::ListedFiles> read_required(const Strings& paths, rules::Policy& policy) {
  std::vector<watch::ListedFiles> listed;
  for (const auto& path : paths) {
    const auto real = os::real_path(path);
    if (!real) throw InputError(fmt("<<require>>: {} does not exist", path), "give a model, or a folder of them");
    add_unique(policy.required, *real);
    if (!os::is_folder(path)) {
      listed.push_back({{.name = path}, {path}});
      continue;
    }
    for (const auto& [name, stamp] : os::list_files(*real)) {
      const std::string file = fmt("{}/{}", path.substr(0, path.find_last_not_of('/') + 1), name);
      if (lower(name).ends_with(".onnx") || lower(name).ends_with(".ort")) listed.push_back({{.name = file}, {file}});
      // A folder's models may be links that lead out of it.
      const std::string target = os::real_path(file).value_or(*real);
      if (!target.starts_with(*real)) add_unique(policy.required, target);
    }
  }
  return listed;
}

}  // namespace

Result<WatchedRun> watch_command(WatchOptions options, const os::Context& context) {
  return perform(context, [&, &request = options.request] {
    if (request.command.empty())
      throw InputError("no command was given to watch", "try `whereran watch -- python app.py`");
    if (!request.sms.empty() && !request.predicts)
      throw InputError("<<sm>> describes a GPU that is not in this machine, so it needs <<predict>>");
    if (request.record_folder == "") throw InputError("<<record>>: give the folder for the runs");
    request.policy = policy_of(options.allowances, request.policy);
    for (watch::ListedFiles& files : read_required(options.require, request.policy))
      request.listed.push_back(std::move(files));
    watch::WatchResult result = watch::watch_application(request, context);
    return WatchedRun{conclude(Command::Watch, std::move(result.evidence), request.policy), result.exit,
                      result.trace_error};
  });
}

Result<rules::Report> inspect(const InspectOptions& options, const os::Context& context) {
  return perform(context, [&] {
    const std::string model = options.folder + "/model";
    const os::MappedFile message(options.folder + "/session");
    return conclude(Command::Inspect,
                    watch::inspect_session(message.bytes(), options.pid, os::is_file(model) ? model : "",
                                           options.inputs, options.timeout_seconds, context),
                    policy_of(options.allowances));
  });
}

}  // namespace whereran::operations
