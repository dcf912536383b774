#include <unistd.h>

#include "commands/arguments.hpp"
#include "commands/commands.hpp"
#include "commands/console.hpp"
#include "rules/judge.hpp"
#include "util/error.hpp"
#include "util/folder.hpp"
#include "watch/metrics_server.hpp"
#include "watch/watcher.hpp"

namespace whereran {
namespace {

void print_to_stderr(std::string_view text) { std::ignore = write_all(STDERR_FILENO, text); }

void require_trace(const WatchFlags& watch, const ReportFlags& flags) {
  if (!watch.trace) return;
  if (!lower(*watch.trace).ends_with(".json"))
    throw InputError(fmt("--trace: the name \"{}\" does not end in .json", *watch.trace), "try --trace trace.json");
  for (const auto& output : flags.outputs) {
    if (absolute_path(output) == absolute_path(*watch.trace))
      throw InputError(fmt("--trace and --output both name {}", output));
  }
}

std::vector<ListedFiles> read_required(const Strings& paths, Policy& policy) {
  std::vector<ListedFiles> listed;
  for (const auto& path : paths) {
    const auto real = real_path(path);
    if (!real) throw InputError(fmt("--require: {} does not exist", path), "give a model, or a folder of them");
    add_unique(policy.required, *real);
    if (!is_folder(path)) {
      listed.push_back({{.name = path}, {path}});
      continue;
    }
    for (const auto& [name, stamp] : list_files(*real)) {
      const std::string file = fmt("{}/{}", path.substr(0, path.find_last_not_of('/') + 1), name);
      if (lower(name).ends_with(".onnx") || lower(name).ends_with(".ort")) listed.push_back({{.name = file}, {file}});
      // A folder's models may be links that lead out of it.
      const std::string target = real_path(file).value_or(*real);
      if (!target.starts_with(*real)) add_unique(policy.required, target);
    }
  }
  return listed;
}

}  // namespace

void run_watch(const WatchFlags& watch, const SessionFlags& session, const ReportFlags& flags) {
  if (watch.command.empty()) throw InputError("no command was given to watch", "try `whereran watch -- python app.py`");
  Policy policy = parse_policy(flags);
  policy.is_strict = watch.is_strict;
  const std::vector<ListedFiles> listed = read_required(watch.required, policy);
  require_outputs(flags);
  require_trace(watch, flags);
  if (watch.metrics) parse_address(*watch.metrics);
  watch_service(watch, policy, listed, parse_request(session).timeout_seconds, flags);
}

void watch_service(const WatchFlags& watch, const Policy& policy, const std::vector<ListedFiles>& listed,
                   double timeout_seconds, const ReportFlags& flags) {
  Progress progress;
  WatchResult result = watch_application(
      {.command = watch.command,
       .policy = policy,
       .listed = listed,
       .timeout_seconds = timeout_seconds,
       .trace_path = watch.trace.value_or(""),
       .metrics_address = watch.metrics.value_or(""),
       .samples_gpus = wants_html(flags),
       .on_news =
           [&](const Report& news) { print_to_stderr(flags.json ? "" : render_news(news, style_of(STDERR_FILENO))); },
       .on_remark = [](const std::string& text) { print_to_stderr(fmt("whereran: {}\n", printable(text))); },
       .on_end = [&] { progress.show_on_new_line("whereran: working out the reasons..."); }});
  progress.show("");

  Report report = judge(std::move(result.evidence), policy);
  report.version = WHERERAN_VERSION;
  bool is_delivered = result.trace_error.empty();
  try {
    deliver(report, flags, STDERR_FILENO);
  } catch (const InputError& error) {
    print_error(error.what(), error.help());
    is_delivered = false;
  }
  if (!result.trace_error.empty()) print_error(result.trace_error, "");

  Exit exit = result.exit;
  if (policy.is_strict && report.status != Status::Passed) exit = {static_cast<int>(report.status)};
  if (!is_delivered && exit.number == 0) exit = {static_cast<int>(Status::BadInput)};
  end_as(exit);
}

Status run_inspect(const std::string& folder, const SessionFlags& session, const ReportFlags& flags) {
  const Policy policy = parse_policy(flags);
  const std::string model = folder + "/model";
  const MappedFile message(folder + "/session");
  Report report = judge(
      inspect_session(message.bytes(), getppid(), is_file(model) ? model : "", parse_request(session).timeout_seconds),
      policy);
  report.version = WHERERAN_VERSION;
  deliver(report, flags);
  return report.status;
}

}  // namespace whereran
