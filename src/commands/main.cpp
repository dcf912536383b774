#include <CLI/CLI.hpp>
#include <csignal>

#include "commands/commands.hpp"
#include "commands/completions.hpp"
#include "commands/config.hpp"
#include "commands/console.hpp"
#include "commands/examples.hpp"
#include "host/gpu_recorder.hpp"
#include "runtime/review.hpp"
#include "runtime/worker.hpp"
#include "util/error.hpp"
#include "util/names.hpp"
#include "util/process.hpp"
#include "watch/gpu_feed.hpp"
#include "watch/kit.hpp"

namespace whereran {
namespace {

constexpr const char* kModelHelp = "An .onnx or .ort file, or a folder of them such as a Stable Diffusion pipeline";

/// A flag that can be repeated, and takes one value each time, so that it never swallows the model's name.
void add_list(CLI::App& command, const char* flag, Strings& values, const char* value_name, const char* help) {
  command.add_option(flag, values, help)->option_text(value_name)->allow_extra_args(false);
}

void add_value(CLI::App& command, const char* flag, std::optional<std::string>& value, const char* value_name,
               const char* help) {
  command.add_option_function<std::string>(
             flag, [&value](const std::string& text) { value = text; }, help)
      ->option_text(value_name);
}

void add_threshold(CLI::App& command, ReportFlags& flags) {
  add_value(command, "--max-cpu-nodes", flags.max_cpu_nodes, "N",
            "Nodes of real work that may be on the CPU. Default: 0");
}

void add_timeout(CLI::App& command, SessionFlags& flags) {
  add_value(command, "--timeout", flags.timeout, "SECONDS",
            "The longest that one of whereran's own steps, such as a load or a run, may take. Default: 600, or 4 hours "
            "to prebuild");
}

void add_preload(CLI::App& command, SessionFlags& flags) {
  add_value(command, "--preload", flags.preload, "none|ort|torch",
            "What your application does first: nothing, onnxruntime.preload_dlls(), or import torch. Default: none");
}

void add_watch_flags(CLI::App& command, WatchFlags& flags) {
  command.add_option("COMMAND", flags.command, "The application, with its arguments")->option_text("...");
  command.add_flag("--strict", flags.is_strict, "Stop the application at the first session that has an error finding");
  add_list(command, "--require", flags.required, "PATH",
           "A model, or a folder of them, that must be accelerated. It is known by its contents");
  add_value(command, "--trace", flags.trace, "FILE.json", "Write a timeline that Perfetto opens");
  add_value(command, "--metrics", flags.metrics, "HOST:PORT", "Serve Prometheus metrics at /metrics");
}

/// Takes the application's command off the end, so that no word of it is read as whereran's. It starts after --, or
/// at the first word that is neither a flag nor a flag's value.
Strings take_command(const CLI::App& own, int& argc, char** argv) {
  int end = 2;
  for (; end < argc && argv[end][0] == '-' && std::string_view(argv[end]) != "--"; ++end) {
    const CLI::Option* option = own.get_option_no_throw(argv[end]);
    if (option != nullptr && option->get_expected_min() > 0 && end + 1 < argc &&
        std::string_view(argv[end + 1]) != "--")
      ++end;
  }
  Strings command(argv + end, argv + std::exchange(argc, end));
  if (!command.empty() && command[0] == "--") command.erase(command.begin());
  return command;
}

void add_runtime_flags(CLI::App& command, SessionFlags& flags) {
  add_list(command, "--runtime", flags.runtimes, "PATH",
           "Your ONNX Runtime: a venv, conda prefix, Python interpreter, node_modules, unpacked release or library. "
           "Default: WHERERAN_RUNTIME, the active Python environment, ./node_modules, the loader's path. check and "
           "bench take several, and compare them");
  add_list(command, "--provider", flags.providers, "NAME[:key=value,...]",
           "cuda, tensorrt, tensorrt-rtx, migraphx, rocm, openvino, webgpu, xnnpack, onednn or cpu. Repeat it for an "
           "order. Default: the first GPU provider that loads");
  add_list(command, "--provider-library", flags.provider_libraries, "PATH", "A plugin provider's library");
  add_preload(command, flags);
  add_timeout(command, flags);
}

void add_model_flags(CLI::App& command, SessionFlags& flags, ReportFlags& report) {
  add_list(command, "--custom-ops", flags.custom_ops, "PATH", "A library of custom operators");
  add_list(command, "--session-config", flags.session_config, "KEY=VALUE", "A session configuration entry");
  add_list(command, "--setting", flags.settings, "KEY=VALUE",
           "threads, optimisation, cpu_arena, memory_pattern, arena_shrinkage, io_binding or fixed_dims, as tune gives "
           "them");
  add_list(command, "--inputs", flags.inputs, "[NAME=]PATH",
           "A .npy or .npz file, or a test_data_set folder. Inputs that are not given are generated");
  add_list(command, "--shape", flags.shapes, "INPUT=1x3x224x224", "The shape of a generated input");
  add_list(command, "--dim", flags.dims, "NAME=N", "The size of a named dimension");
  add_value(command, "--seed", flags.seed, "N", "For generated inputs. Default: 0");
  add_threshold(command, report);
}

void add_config(CLI::App& command, SessionFlags& flags) {
  add_value(command, "--config", flags.config, "FILE",
            "Take what the flags leave out from MODEL's section of this whereran.toml");
}

void add_prebuilt(CLI::App& command, SessionFlags& flags) {
  add_value(command, "--prebuilt", flags.prebuilt, "DIR", "Use what prebuild wrote there, and see that it is current");
}

void add_tolerance(CLI::App& command, SessionFlags& flags) {
  add_value(command, "--tolerance", flags.tolerance, "N",
            "For the outputs. Default: what suits each one, and what rounding is measured to do to it");
}

void add_tune_flags(CLI::App& command, TuneFlags& flags, SessionFlags& session) {
  command.add_option("MODEL", session.model, "An .onnx or .ort file")->option_text(" ");
  add_value(command, "--goal", flags.goal, "p95|throughput|memory", "Default: p95");
  add_value(command, "--budget", flags.budget, "SECONDS", "About how long to search. Default: 60");
  add_value(command, "--concurrency", flags.concurrency, "N", "Threads that call one session. Default: 1");
  add_list(command, "--try", flags.tries, "[PROVIDER:]KEY=VALUE",
           "Also try this setting, session entry or provider's option");
  add_list(command, "--skip", flags.skips, "KEY", "Leave this setting as it is. With all, only --try's are tried");
}

void add_prebuild_flags(CLI::App& command, PrebuildFlags& flags, SessionFlags& session) {
  command.add_option("MODEL", session.model, "An .onnx file, or a folder of them")->option_text(" ");
  add_value(command, "--out", flags.out, "DIR", "The folder to write, which is replaced in one step");
  add_value(command, "--kind", flags.kind, "KIND",
            "cache, ep-context, optimised or portable. Default: the first that works for the provider");
  command.add_flag("--verify", flags.verifies,
                   "Build nothing: is that folder current, and does it load without compiling?");
  add_list(command, "--min-shape", flags.min_shapes, "INPUT=1x3x224x224",
           "The least that is served. --shape is the usual");
  add_list(command, "--max-shape", flags.max_shapes, "INPUT=8x3x224x224", "The greatest");
  add_list(command, "--min-dim", flags.min_dims, "NAME=N", "The least size of a named dimension. --dim is the usual");
  add_list(command, "--max-dim", flags.max_dims, "NAME=N", "The greatest");
}

void add_check_flags(CLI::App& command, SessionFlags& flags) {
  command.add_option("MODEL", flags.model, kModelHelp)->option_text(" ");
  command.add_flag("--predict", flags.predict, "Predict CUDA's placement, with no GPU, driver or CUDA libraries");
  add_value(command, "--sm", flags.sm, "N",
            "With --predict: the GPU's compute capability, which the build must have code for. Default: 86");
  add_value(command, "--runs", flags.runs, "N", "Warm runs to time. Default: up to 20, or about a second");
}

void add_bench_flags(CLI::App& command, BenchFlags& flags, SessionFlags& session) {
  command.add_option("MODEL", flags.models, kModelHelp)->option_text("...");
  add_list(command, "--against", flags.rivals, "PROVIDER",
           "Also time it on this provider, side by side. Give an order as tensorrt+cuda");
  add_list(command, "--concurrency", flags.concurrencies, "N,...", "Threads that call one session. Default: 1");
  add_list(command, "--rate", flags.rates, "N,...",
           "An open loop: this many arrivals a second, timed from when each is due");
  add_value(command, "--runs", session.runs, "N",
            "Runs to time under each load. Default: until stable, from 1 to 10 seconds");
  add_value(command, "--duration", flags.duration, "SECONDS", "How long to time each model under each load");
  add_value(command, "--cold-starts", flags.cold_starts, "N",
            "Fresh processes to time. Default: 3, or 1 if one takes over 30 seconds");
  add_value(command, "--price-per-hour", flags.price_per_hour, "N", "Of the machine, in any currency");
  add_value(command, "--steps", flags.steps, "N", "Runs of a diffusion pipeline's UNet for one image. Default: 20");
}

void add_compare_flags(CLI::App& command, CompareFlags& flags, SessionFlags& session) {
  command.add_option("MODEL", session.model, kModelHelp)->required()->option_text(" ");
  add_value(command, "OTHER", flags.other, " ",
            "Another export of it. The more precise of the two is the reference, on the CPU. Default: MODEL itself");
  add_value(command, "--golden", flags.golden, "PATH",
            "The reference is these outputs: a test_data_set folder, or a .npz or .npy file");
  add_value(command, "--save", flags.save, "DIR", "Write the inputs and the reference's outputs as a test_data_set");
  add_value(command, "--as", flags.media, "image|audio",
            "Add those metrics, and write PNGs or WAVs to --save's folder, or to whereran-compare");
  add_value(command, "--sample-rate", flags.sample_rate, "HZ", "Default: a Piper voice's own, or else 22050");
  add_tolerance(command, session);
  add_value(command, "--top-k", flags.top_k, "N", "The largest elements of each row that should agree. Default: 5");
}

void add_gate_flags(CLI::App& command, GateFlags& flags, SessionFlags& session) {
  command.add_option("COMMAND", flags.command, "The service, with its arguments")->option_text("...");
  command.add_flag("--watch", flags.watches, "Also keep `watch --strict` on the service");
  add_value(command, "--metrics", flags.metrics, "HOST:PORT", "With --watch: serve Prometheus metrics at /metrics");
  add_value(command, "--termination-log", flags.termination_log, "FILE",
            "Also write a refusal there. Default: /dev/termination-log, if it exists");
  command
      .add_option_function<std::string>(
          "--runtime", [&](const std::string& path) { session.runtimes = {path}; }, "In place of the config's")
      ->option_text("PATH");
  add_timeout(command, session);
}

void add_image_flags(CLI::App& command, ImageFlags& flags, SessionFlags& session) {
  command
      .add_option("TARGET", flags.target,
                  "A `docker save` or OCI archive, an OCI layout, a root folder, an image's name, or a Compose or "
                  "Kubernetes file")
      ->required()
      ->option_text(" ");
  add_value(command, "--driver", flags.driver, "VERSION", "The NVIDIA driver of the host that it is meant for");
  add_value(command, "--sm", flags.sm, "N", "That host's compute capability");
  add_list(command, "--provider", session.providers, "NAME", "Default: the first GPU provider that its runtime ships");
  add_preload(command, session);
  add_list(command, "--env", flags.environment, "NAME=VALUE", "A variable that is set as the container starts");
  add_value(command, "--platform", flags.platform, "OS/ARCH", "Of several. Default: linux/amd64");
  add_value(command, "--tag", flags.tag, "NAME", "Of several images in an archive. Default: the first");
  add_timeout(command, session);
}

void add_report_flags(CLI::App& command, ReportFlags& flags) {
  add_list(command, "--allow", flags.allow, "CODE", "Report this finding, but do not fail for it");
  command.add_flag("--json", flags.json, "Give the report as JSON, in place of the screen");
  add_list(command, "--output", flags.outputs, "FILE",
           "Also write it to FILE: .json, .html, .md, .xml (JUnit) or .prom");
  command.add_flag("-v,--verbose", flags.verbose, "Add the environment, the libraries, the inputs and every CPU node");
}

std::string option_help(const CLI::App& app, const CLI::App& command, const std::string& word, const Strings& known,
                        const std::string& otherwise) {
  const auto longer = std::ranges::find_if(known, [&](const std::string& name) { return name.starts_with(word); });
  if (word.size() > 3 && longer != known.end()) return fmt("did you mean {}?", *longer);
  Strings owners;
  for (const CLI::App* other : app.get_subcommands(nullptr)) {
    if (!other->get_group().empty() && other->get_option_no_throw(word) != nullptr) owners.push_back(other->get_name());
  }
  if (command.get_name() == "gate" && has(owners, "lock")) return "gate takes that from a key in its config";
  return owners.empty() ? suggest(word, known, otherwise) : fmt("it is for {}: {}", join(owners), otherwise);
}

[[noreturn]] void refuse(const CLI::App& app, const CLI::ParseError& error) {
  const auto chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen[0];
  const std::string help = fmt("see `whereran {}--help`", chosen.empty() ? "" : command.get_name() + " ");
  const Strings extra = app.remaining(true);
  if (const std::string_view said = error.what(); said.contains(": At most 1 required"))
    throw InputError(fmt("{} is given more than once", said.substr(0, said.find(':'))), "keep one");
  if (extra.empty()) throw InputError(chosen.empty() ? "no command was given" : error.what(), help);
  Strings known;
  for (const CLI::App* other : command.get_subcommands(nullptr)) known.push_back(other->get_name());
  for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
  const std::string word = extra[0].substr(0, extra[0].find('='));
  if (word.starts_with('-'))
    throw InputError("there is no option " + word, option_help(app, command, word, known, help));
  if (!chosen.empty()) throw InputError("unexpected argument " + extra[0], help);
  throw InputError(
      "there is no command " + word,
      suggest(word, known, word.contains('.') ? fmt("try `whereran check {}`", shell_quote(extra[0])) : help));
}

std::vector<CommandWords> words_of(const CLI::App& app) {
  std::vector<CommandWords> commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    if (command->get_group().empty()) continue;
    CommandWords& words = commands.emplace_back(command->get_name());
    for (const CLI::Option* option : command->get_options()) {
      for (const auto& name : option->get_lnames())
        (option->get_expected_min() > 0 ? words.options : words.switches).push_back("--" + name);
    }
  }
  return commands;
}

Status run(int argc, char** argv) {
  CLI::App app("Proves where an ONNX model really ran, and says why.", "whereran");
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", "whereran " WHERERAN_VERSION, "Print the version and exit");
  app.require_subcommand(1)->footer(kExamples);

  SessionFlags session;
  ReportFlags flags;
  CLI::App& check =
      *app.add_subcommand("check", "Where did a model run, why, and at what cost?")->footer(kCheckExamples);
  add_check_flags(check, session);
  add_runtime_flags(check, session);
  add_model_flags(check, session, flags);
  add_report_flags(check, flags);

  std::optional<std::string> log;
  CLI::App& doctor = *app.add_subcommand("doctor", "Can this machine use the provider? Or, what does a log mean?")
                          ->footer(kDoctorExamples);
  add_runtime_flags(doctor, session);
  add_value(doctor, "--log", log, "FILE", "Explain this log, from any OS, and not this machine. - reads stdin");
  for (const char* other : {"--runtime", "--provider", "--provider-library", "--preload", "--timeout"})
    doctor.get_option("--log")->excludes(other);
  add_report_flags(doctor, flags);

  WatchFlags watching;
  CLI::App& watch =
      *app.add_subcommand("watch", "What did this unmodified application really do?")->footer(kWatchExamples);
  add_watch_flags(watch, watching);
  add_threshold(watch, flags);
  add_timeout(watch, session);
  add_report_flags(watch, flags);
  GateFlags gating;
  CLI::App& lock = *app.add_subcommand("lock", "Pin a set-up that works")->footer(kLockExamples);
  lock.add_option("MODEL", gating.models, "For a new config: .onnx or .ort files, or folders of them")
      ->option_text("...");
  add_runtime_flags(lock, session);
  add_model_flags(lock, session, flags);
  CLI::App& gate = *app.add_subcommand("gate", "Start a service only if it is accelerated")->footer(kGateExamples);
  add_gate_flags(gate, gating, session);
  for (CLI::App* command : {&lock, &gate}) {
    add_value(*command, "--config", gating.config, "FILE", "Default: whereran.toml");
    add_report_flags(*command, flags);
  }
  // `help check` is `check --help`.
  static std::array<char, 7> help_flag{"--help"};
  if (argc > 1 && std::string_view(argv[1]) == "help") {
    argv[1] = help_flag.data();
    if (argc > 2) std::swap(argv[1], argv[2]);
  }
  Strings application;
  for (const CLI::App* command : {&watch, &gate}) {
    if (argc > 1 && argv[1] == command->get_name()) application = take_command(*command, argc, argv);
  }

  BenchFlags benching;
  CLI::App& bench =
      *app.add_subcommand("bench", "How fast is it, cold and warm, and what does it cost?")->footer(kBenchExamples);
  add_bench_flags(bench, benching, session);
  CompareFlags comparing;
  CLI::App& compare = *app.add_subcommand("compare", "Are the outputs still good?")->footer(kCompareExamples);
  add_compare_flags(compare, comparing, session);
  TuneFlags tuning;
  CLI::App& tune = *app.add_subcommand("tune", "Which settings are best here?")->footer(kTuneExamples);
  add_tune_flags(tune, tuning, session);
  PrebuildFlags prebuilding;
  CLI::App& prebuild = *app.add_subcommand("prebuild", "Compile ahead, and prove that a start then compiles nothing")
                            ->footer(kPrebuildExamples);
  add_prebuild_flags(prebuild, prebuilding, session);
  for (CLI::App* command : {&check, &bench, &tune, &prebuild}) add_config(*command, session);
  for (CLI::App* command : {&check, &bench, &lock}) add_prebuilt(*command, session);
  for (CLI::App* command : {&check, &bench, &tune, &prebuild, &lock}) add_tolerance(*command, session);
  for (CLI::App* command : {&bench, &compare, &tune, &prebuild}) {
    add_runtime_flags(*command, session);
    add_model_flags(*command, session, flags);
    add_report_flags(*command, flags);
  }

  ImageFlags auditing;
  CLI::App& image =
      *app.add_subcommand("image", "Will this container work, and what is dead weight?")->footer(kImageExamples);
  add_image_flags(image, auditing, session);
  add_report_flags(image, flags);

  std::string subject;
  // It has no group, and so is not listed.
  CLI::App& inspect = *app.add_subcommand("internal-inspect")->group("");
  inspect.add_option("FOLDER", subject)->required();
  add_threshold(inspect, flags);
  add_timeout(inspect, session);
  add_report_flags(inspect, flags);
  bool rejudge = false;
  CLI::App& report = *app.add_subcommand("report", "Show a saved report again, or convert it")->footer(kReportExamples);
  report.add_option("FILE", subject, "A JSON report")->required()->option_text(" ");
  report.add_flag("--rejudge", rejudge, "Run this release's rules on the saved evidence");
  add_threshold(report, flags);
  add_report_flags(report, flags);

  DiffFlags sides;
  CLI::App& diff = *app.add_subcommand("diff", "What changed between two reports?");
  diff.footer(
      "Examples:\n  whereran diff before.json after.json\n  whereran diff baseline.json now.json --fail-on-regression");
  diff.add_option("A", sides.before, "The earlier JSON report")->required()->option_text(" ");
  diff.add_option("B", sides.after, "The later one")->required()->option_text(" ");
  diff.add_flag("--fail-on-regression", sides.fails, "Exit with 1 if B is worse, and with 3 if that cannot be told");
  add_value(diff, "--max-slowdown", sides.max_slowdown, "PERCENT",
            "How far B's median may lie above A's p95. Default: 25");
  add_report_flags(diff, flags);

  CLI::App& explain = *app.add_subcommand("explain", "Say what a finding means, and what to do about it");
  explain.footer("Examples:\n  whereran explain\n  whereran explain software-adapter");
  explain.add_option("CODE", subject, "Without one, every code is listed")->option_text(" ");

  CLI::App& completions = *app.add_subcommand("completions", "Print the completions for a shell");
  completions.footer("Examples:\n  whereran completions bash");
  completions.add_option("SHELL", subject, "bash, zsh or fish")->required()->option_text(" ");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Status::Passed;
  } catch (const CLI::ParseError& error) {
    refuse(app, error);
  }
  if (bench.parsed()) return run_bench(benching, session, flags);
  if (prebuild.parsed()) return run_prebuild(prebuilding, session, flags);
  take_from_config(session, flags);
  if ((check.parsed() || tune.parsed()) && session.model.empty()) refuse(app, CLI::RequiredError("MODEL"));
  if (check.parsed()) return run_check(session, flags);
  if (tune.parsed()) return run_tune(tuning, session, flags);
  if (compare.parsed()) return run_compare(comparing, session, flags);
  if (doctor.parsed()) return log ? run_doctor_on_log(*log, flags) : run_doctor(session, flags);
  watching.command = gating.command = application;
  if (image.parsed()) return run_image(auditing, session, flags);
  if (lock.parsed()) return run_lock(gating, session, flags);
  if (gate.parsed()) return run_gate(gating, session, flags);
  if (watch.parsed()) run_watch(watching, session, flags);
  if (inspect.parsed()) return run_inspect(subject, session, flags);
  if (diff.parsed()) return run_diff(sides, flags);
  if (report.parsed()) return run_report(subject, rejudge ? Rules::Current : Rules::AsSaved, flags);
  if (explain.parsed()) return run_explain(subject);
  print(completion_script(lower(subject), words_of(app)));
  return Status::Passed;
}

}  // namespace
}  // namespace whereran

int main(int argc, char** argv) {
  using namespace whereran;
  if (const auto job = argc == 4 && argv[1] == kWorkerArgument ? from_name<Job>(argv[3]) : std::nullopt)
    run_worker(argv[2], *job);
  if (argc == 3 && argv[1] == kReviewArgument) run_review(argv[2]);
  if (argc == 3 && argv[1] == kSamplerArgument) run_sampler(argv[2]);
  if (argc == 4 && argv[1] == kRecorderArgument)
    run_recorder(argv[2], static_cast<int>(parse_integer(argv[3]).value_or(0)));
  remove_hook_from_environment();
  ignore_write_signals();
  Status status = Status::Undecided;
  try {
    status = run(argc, argv);
  } catch (const InputError& error) {
    print_error(error.what(), error.help());
    status = Status::BadInput;
  } catch (const std::exception& error) {
    print_error(error.what(), "whereran could not go on, so nothing is known about the model");
  }
  honour_interrupt();
  return static_cast<int>(status);
}
