#include "cli/commands/commands.hpp"
#include "os/own_process.hpp"

namespace whereran::cli::inline commands {
namespace {

std::string trace_name(std::string_view label, const std::string& path) {
  if (lower(path).ends_with(".json")) return path;
  throw InputError(fmt("{}: the name \"{}\" does not end in .json", label, path), "try --trace trace.json");
}

Status run_watch(Given<operations::WatchOptions>& given) {
  auto& [options, output, config] = given;
  output.require_writable_files();
  for (const auto& path : output.files) {
    if (os::absolute_path(path) == os::absolute_path(options.request.trace_path))
      throw InputError(fmt("--trace and --output both name {}", path));
  }
  watch_to_end(options, output);
}

/// For python/whereran, which is the parent process.
Status run_inspect(Given<operations::InspectOptions>& given) {
  auto& [options, output, config] = given;
  options.pid = os::parent_pid();
  return output.deliver(unwrap(operations::inspect(options, console_context())));
}

}  // namespace

void watch_to_end(operations::WatchOptions options, const Output& output) {
  watch::WatchRequest& request = options.request;
  request.samples_gpus = output.wants_html();
  request.on_news = [&](const rules::Report& news) {
    print_to_stderr(output.json ? "" : report::render_news(news, style_of(os::kStderr)));
  };
  request.on_remark = [](const std::string& text) { print_to_stderr(fmt("whereran: {}\n", printable(text))); };
  os::Context context = console_context();
  // The application may have left a line unfinished.
  context.on_progress = [show = context.on_progress](const std::string& text) {
    if (!text.empty() && is_smart_terminal(os::kStderr)) print_to_stderr("\n");
    show(text);
  };
  auto [report, exit, trace_error] = unwrap(operations::watch_command(std::move(options), context));
  bool is_delivered = trace_error.empty();
  try {
    std::ignore = output.deliver(report, os::kStderr);
  } catch (const InputError& error) {
    print_error(error.error());
    is_delivered = false;
  }
  if (!trace_error.empty()) print_error({trace_error});
  if (report.policy.is_strict && report.status != Status::Passed) exit = {static_cast<int>(report.status)};
  if (!is_delivered && exit.number == 0) exit = {static_cast<int>(Status::BadInput)};
  os::end_as(exit);
}

Subcommand watch_subcommand() {
  const auto given = std::make_shared<Given<operations::WatchOptions>>();
  operations::WatchOptions& options = given->options;
  watch::WatchRequest& request = options.request;
  const Flags own{program_flag(request.command, "The application, with its arguments"),
                  toggle("--strict", request.policy.is_strict,
                         "Stop the application at the first session that has an error finding"),
                  flag("--require", "PATH", options.require,
                       "A model, or a folder of them, that must be accelerated. Copies of it count too"),
                  flag("--record", "DIR", request.record_folder,
                       "Save a few real runs of each model, for --inputs. They hold your data"),
                  toggle("--predict", request.predicts, "Run on the CPU, and predict each session that asks for CUDA"),
                  sm_flag(request.sms),
                  flag("--trace", "FILE.json", request.trace_path, "Write a timeline that Perfetto opens", trace_name),
                  flag("--metrics", "HOST:PORT", request.metrics_address, "Serve Prometheus metrics at /metrics"),
                  threshold_flag(options.allowances),
                  timeout_flag(request.timeout_seconds)};
  return {"watch",
          "What did this unmodified application really do?",
          R"(Examples:
  whereran watch -- python app.py
  whereran watch --trace trace.json --output report.json -- ./service --port 8000
  whereran watch --record runs -- python app.py
  whereran watch --predict --strict --sm 75 --sm 90 -- python app.py
  whereran watch --strict --metrics 127.0.0.1:9464 -- node server.js

The report goes to stderr. The exit status is the application's, unless --strict makes it 1 (an error finding) or
3 (could not find out).)",
          {own, given->output.flags(options.allowances)},
          [given] { return run_watch(*given); }};
}

Subcommand inspect_subcommand() {
  const auto given = std::make_shared<Given<operations::InspectOptions>>();
  operations::InspectOptions& options = given->options;
  const Flags own{required("FOLDER", options.folder, ""),
                  flag("--inputs", "PATH", options.inputs.files, ""),
                  shape_flag("--shape", options.inputs.shapes, ""),
                  dim_flag("--dim", options.inputs.dims, ""),
                  threshold_flag(options.allowances),
                  timeout_flag(options.timeout_seconds)};
  return {"internal-inspect", "", "", {own, given->output.flags(options.allowances)}, [given] {
            return run_inspect(*given);
          }};
}

}  // namespace whereran::cli::inline commands
