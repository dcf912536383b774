#include "operations/check.hpp"

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "config/config.hpp"

namespace whereran::cli::inline commands {
namespace {

Status run_check(Given<operations::CheckOptions>& given) {
  auto& [options, output, config] = given;
  config::SessionOptions& session = options.session;
  if (config) config::fill_from_config(*config, session, options.allowances);
  // A prediction has no use for these, and the config is for the real thing too.
  if (config && options.predict)
    std::tie(session.preload, session.prebuilt, session.tolerance) =
        std::tuple(std::nullopt, std::nullopt, std::nullopt);
  require_model(session.model, "check");
  output.require_writable_files({session.model});
  options.notes_fusion = output.verbose;
  return output.deliver(unwrap(operations::check(options, cancellable_context())));
}

}  // namespace

Subcommand check_subcommand() {
  const auto given = std::make_shared<Given<operations::CheckOptions>>();
  operations::CheckOptions& options = given->options;
  const Flags own{
      flag("MODEL", " ", options.session.model, kModelHelp),
      toggle("--predict", options.predict,
             "Predict where CUDA would run each node, with no GPU, driver or CUDA libraries"),
      flag("--sm", "N", options.sm, "With --predict: the compute capability of the GPU. Default: 86", config::parse_sm),
      flag("--runs", "N", options.runs, "How many warm runs to time. Default: up to 20, or about a second",
           whole_number(1, 1'000'000)),
      config_flag(given->config),
      prebuilt_flag(options.session),
      tolerance_flag(options.session)};
  return {"check",
          "Where did a model run, why, and at what cost?",
          std::string(R"(Examples:
  whereran check model.onnx
  whereran check model.onnx --runtime .venv --provider tensorrt --provider cuda
  whereran check model.onnx --provider cuda:device_id=1,use_tf32=0
  whereran check bert.onnx --dim batch_size=8 --dim sequence_length=256
  whereran check unet.onnx --inputs sample.npz --max-cpu-nodes 2 --output report.html
  whereran check stable-diffusion/ --dim height=768 --dim width=512
  whereran check model.onnx --predict --sm 86 --runtime venv-old --runtime venv-new)") +
              kExitStatuses,
          {own, runtime_flags(options.session), session_flags(options.session, options.allowances),
           shape_flags(options.session), given->output.flags(options.allowances)},
          [given] { return run_check(*given); }};
}

}  // namespace whereran::cli::inline commands
