#include "cli/commands/commands.hpp"
#include "config/config.hpp"
#include "operations/fix.hpp"

namespace whereran::cli::inline commands {
namespace {

Flags check_flags(operations::CheckOptions& options, std::optional<std::string>& config) {
  return {flag("MODEL", " ", options.session.model, kModelHelp),
          toggle("--predict", options.predict,
                 "Predict where CUDA would run each node, with no GPU, driver or CUDA libraries"),
          sm_flag(options.sms),
          flag("--runs", "N", options.runs,
               "How many warm runs to time. 0 gives only the placement. Default: up to 20, or about a second",
               whole_number(0, 1'000'000)),
          config_flag(config),
          tolerance_flag(options.session)};
}

void complete(operations::CheckOptions& options, const Output& output, const std::optional<std::string>& config,
              const char* command) {
  config::SessionOptions& session = options.session;
  if (config) config::fill_from_config(*config, session, options.allowances);
  // A prediction has no use for these, and the config is for the real thing too.
  if (config && options.predict)
    std::tie(session.preload, session.prebuilt, session.tolerance) =
        std::tuple(std::nullopt, std::nullopt, std::nullopt);
  require_model(session.model, command);
  output.require_writable_files({session.model});
  options.notes_fusion = output.verbose;
}

Status run_check(Given<operations::CheckOptions>& given) {
  complete(given.options, given.output, given.config, "check");
  return given.output.deliver(unwrap(operations::check(given.options, cancellable_context())));
}

Status run_fix(Given<operations::FixOptions>& given) {
  auto& [options, output, config] = given;
  complete(options.check, output, config, "fix");
  // What a config has built ahead is of the model as it was.
  options.check.session.prebuilt.reset();
  if (has(output.files, options.out))
    throw InputError(fmt("--out and --output are both {}", options.out),
                     "--out is for the model, and --output for the report");
  return output.deliver(unwrap(operations::fix(options, cancellable_context())));
}

}  // namespace

Subcommand check_subcommand() {
  const auto given = std::make_shared<Given<operations::CheckOptions>>();
  operations::CheckOptions& options = given->options;
  Flags own = check_flags(options, given->config);
  own.push_back(prebuilt_flag(options.session));
  return {"check", "Where did a model run, why, and at what cost?",
          std::string(R"(Examples:
  whereran check model.onnx
  whereran check model.onnx --runtime .venv --provider tensorrt --provider cuda
  whereran check model.onnx --provider cuda:device_id=1,use_tf32=0
  whereran check bert.onnx --dim batch_size=8 --dim sequence_length=256
  whereran check unet.onnx --inputs sample.npz --max-cpu-nodes 2 --output report.html
  whereran check stable-diffusion/ --dim height=768 --dim width=512
  whereran check model.onnx --predict --sm 86 --runtime venv-old --runtime venv-new)") +
              kExitStatuses,
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_check(*given); }};
}

Subcommand fix_subcommand() {
  const auto given = std::make_shared<Given<operations::FixOptions>>();
  operations::CheckOptions& options = given->options.check;
  Flags own{flag("--out", "PATH", given->options.out, "Where to write the rewritten model, or folder of models"),
            toggle("--inexact", given->options.is_inexact,
                   "Also allow rewrites that change the results by more than rounding")};
  std::ranges::move(check_flags(options, given->config), back_inserter(own));
  return {"fix",
          "Rewrite a model so that it stays on the GPU, and test that it is still right", std::string(R"(Examples:
  whereran fix model.onnx --out fixed.onnx
  whereran fix model.onnx --out fixed.onnx --predict --runtime venv-old --runtime venv-new
  whereran fix model_quantized.onnx --out fixed.onnx --inexact --inputs sample.npz
  whereran fix stable-diffusion/ --out stable-diffusion-fixed/)") + kExitStatuses,
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_fix(*given); }};
}

}  // namespace whereran::cli::inline commands
