#include "operations/tune.hpp"

#include "cli/commands/commands.hpp"
#include "config/config.hpp"

namespace whereran::cli::inline commands {
namespace {

Tweak parse_tweak(std::string_view label, const std::string& text) {
  if (!text.substr(0, text.find('=')).contains(':')) {
    const auto [key, value] = config::parse_entry(label, text);
    return {"", key, value};
  }
  const auto [id, options] = config::parse_provider(label, text);
  if (options.size() != 1) throw InputError(fmt("{}: \"{}\" is not one change", label, text), "repeat --try for each");
  return {id, options.begin()->first, options.begin()->second};
}

Status run_tune(Given<operations::TuneOptions>& given) {
  auto& [options, output, config] = given;
  if (config) config::fill_from_config(*config, options.session, options.allowances);
  options.has_config = config.has_value();
  require_model(options.session.model, "tune");
  output.require_writable_files({options.session.model});
  return output.deliver(unwrap(operations::tune(options, cancellable_context())));
}

}  // namespace

Subcommand tune_subcommand() {
  const auto given = std::make_shared<Given<operations::TuneOptions>>();
  operations::TuneOptions& options = given->options;
  tuning::SearchPlan& plan = options.plan;
  const auto add_skips = [&plan](auto /*label*/, const std::string& list) {
    for (const auto& typed : split(list, ','))
      plan.skip.push_back(Tweak::named(std::string(trim(typed.substr(0, typed.find('=')))), "").key);
  };
  const Flags own{
      flag("MODEL", " ", options.session.model, "An .onnx or .ort file"),
      flag("--goal", "p95|throughput|memory", plan.goal, "What to improve. Default: p95", config::parse_name<Goal>),
      flag("--budget", "SECONDS", plan.budget_seconds, "About how long to search. Default: 60",
           std::bind_back(config::parse_duration, 24 * 3600)),
      flag("--concurrency", "N", plan.concurrency, "How many threads call one session. Default: 1",
           whole_number(1, 256)),
      flag("--try", "[PROVIDER:]KEY=VALUE", plan.extra, "Also try this setting, session entry or provider option",
           parse_tweak),
      {"--skip", "KEY", "Leave this setting as it is. With `all`, only what --try gives is tried", Flag::Form::List,
       add_skips},
      config_flag(given->config),
      tolerance_flag(options.session)};
  return {"tune", "Which settings are best here?",
          R"(Examples:
  whereran tune model.onnx
  whereran tune bert.onnx --dim sequence_length=128 --goal throughput --concurrency 4 --budget 5m
  whereran tune model.onnx --try cuda:fuse_conv_bias=1 --skip io_binding
Exit status: 0 passed, with a gain or without; 1 an error finding; 2 a bad call or input; 3 could not find out.)",
          model_flags(own, options.session, options.allowances, given->output.flags(options.allowances)),
          [given] { return run_tune(*given); }};
}

}  // namespace whereran::cli::inline commands
