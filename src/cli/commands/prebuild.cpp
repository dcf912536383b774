#include "operations/prebuild.hpp"

#include "cli/commands/commands.hpp"
#include "config/config.hpp"
#include "config/manifest.hpp"

namespace whereran::cli::inline commands {
namespace {

struct PrebuildFlags : operations::PrebuildOptions {
  bool verifies = false;
};

Status run_prebuild(Given<PrebuildFlags>& given) {
  auto& [options, output, config] = given;
  config::SessionOptions& session = options.session;
  // `prebuild --verify DIR` names the build where a model would be.
  const bool names_build =
      os::is_folder(session.model) && (!config || !os::find_paths(session.model, fmt("*/{}", kManifestFile)).empty() ||
                                       os::exists(config::manifest_path(session.model)));
  if (options.verifies && !session.prebuilt && names_build) session.prebuilt = std::exchange(session.model, "");
  if (config) config::fill_from_config(*config, session, options.allowances);
  options.has_config = config.has_value();
  output.require_writable_files({session.model});
  if (!options.verifies) return output.deliver(unwrap(operations::prebuild(options, cancellable_context())));
  if (!session.prebuilt && !session.model.empty() && !os::exists(session.model))
    throw InputError(fmt("{} does not exist", session.model), "give the folder that prebuild wrote");
  if (!options.least.empty() || !options.most.empty())
    throw InputError("--verify runs one set of shapes, so it takes no range",
                     "give each end in turn with --shape or --dim");
  return output.deliver(unwrap(operations::verify_build(session, options.allowances, cancellable_context())));
}

}  // namespace

Subcommand prebuild_subcommand() {
  const auto given = std::make_shared<Given<PrebuildFlags>>();
  PrebuildFlags& options = given->options;
  const Flags own{
      flag("MODEL", " ", options.session.model, "An .onnx file, or a folder of them"),
      flag("--out", "DIR", options.session.prebuilt, "The folder to write, which is replaced in one step"),
      flag("--kind", "KIND", options.kind,
           "cache, ep-context, optimised or portable. Default: the first that works for the provider",
           config::parse_name<Artifact>),
      toggle("--verify", options.verifies,
             "Build nothing. Check that the folder is up to date, and loads without compiling"),
      shape_flag("--min-shape", options.least.shapes, "The smallest shape that you serve. --shape gives the usual one"),
      shape_flag("--max-shape", options.most.shapes, "The largest shape that you serve"),
      dim_flag("--min-dim", options.least.dims, "The smallest size of a named dimension. --dim gives the usual one"),
      dim_flag("--max-dim", options.most.dims, "The largest size of a named dimension"),
      config_flag(given->config),
      tolerance_flag(options.session)};
  return {"prebuild", "Compile ahead, and prove that a start then compiles nothing", std::string(R"(Examples:
  whereran prebuild model.onnx --provider tensorrt --provider cuda --out engines --dim batch=4 --min-dim batch=1 --max-dim batch=16
  whereran prebuild stable-diffusion/ --provider openvino:device_type=GPU --out built
  whereran prebuild --verify engines)") + kExitStatuses,
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_prebuild(*given); }};
}

}  // namespace whereran::cli::inline commands
