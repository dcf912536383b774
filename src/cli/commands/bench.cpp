#include "operations/bench.hpp"

#include "cli/commands/commands.hpp"
#include "config/config.hpp"
#include "measure/load.hpp"

namespace whereran::cli::inline commands {
namespace {

std::vector<ProviderChoice> provider_order(std::string_view label, const std::string& text) {
  std::vector<ProviderChoice> order;
  for (const auto& part : text.empty() ? Strings{""} : split(text, '+'))
    order.push_back(config::parse_provider(label, part));
  return order;
}

template <typename Number, typename Parse>
Flag numbers_flag(const char* name, std::vector<Number>& numbers, const char* help, Parse parse) {
  return {name, "N,...", help, Flag::Form::List, [&numbers, parse](auto label, const auto& list) {
            for (const auto& text : items_of(list)) add_unique(numbers, static_cast<Number>(parse(label, text)));
          }};
}

Flags cycled_shape_flags(operations::BenchOptions& options) {
  const auto add_shape = [&options](auto label, const auto& text) {
    const auto [input, sizes] = named_value(label, text, "INPUT=1x3x224x224");
    options.session.shapes[input] = options.shapes[input].emplace_back(config::parse_dims(label, sizes));
  };
  const auto add_sizes = [&options](auto label, const auto& text) {
    const auto [name, sizes] = named_value(label, text, "NAME=N");
    for (const auto& size : items_of(sizes))
      options.session.dims[name] = options.dims[name].emplace_back(config::parse_whole_number(label, size, 0));
  };
  return {{"--shape", "INPUT=1x3x224x224", "The shape of a generated input. Repeat it to cycle through shapes",
           Flag::Form::List, add_shape},
          {"--dim", "NAME=N,...", "The size of a named dimension, or several sizes to cycle through", Flag::Form::List,
           add_sizes}};
}

Status run_bench(Given<operations::BenchOptions>& given) {
  auto& [options, output, config] = given;
  if (options.plan.concurrencies.empty()) options.plan.concurrencies = {1};
  if (config) {
    if (options.models.size() > 1) throw InputError("--config gives the settings of one model, and several are named");
    if (!options.models.empty()) options.session.model = options.models[0];
    const auto steps = config::fill_from_config(*config, options.session, options.allowances);
    if (!options.steps) options.steps = steps;
    options.models = {options.session.model};
  }
  require_model(join(options.models), "bench");
  output.require_writable_files(options.models);
  return output.deliver(unwrap(operations::bench(options, cancellable_context())));
}

}  // namespace

Subcommand bench_subcommand() {
  const auto given = std::make_shared<Given<operations::BenchOptions>>();
  operations::BenchOptions& options = given->options;
  client::BenchPlan& plan = options.plan;
  plan.concurrencies.clear();
  const Flags own{
      flag("MODEL", "...", options.models, kModelHelp),
      flag("--against", "PROVIDER", options.rivals,
           "Also time the model on this provider, side by side. Give several, in order, as tensorrt+cuda",
           provider_order),
      numbers_flag("--concurrency", plan.concurrencies, "How many threads call one session. Default: 1",
                   whole_number(1, 256)),
      numbers_flag("--rate", plan.rates, "Send this many requests a second, and time each from when it is due",
                   std::bind_back(config::parse_number, 0.01, 1e6)),
      flag("--runs", "N", plan.runs,
           "How many runs to time under each load. Default: until stable, from 1 to 10 seconds",
           whole_number(1, measure::kMostArrivals)),
      flag("--duration", "SECONDS", plan.seconds, "How long to time each model under each load",
           std::bind_back(config::parse_duration, 3600)),
      flag("--cold-starts", "N", plan.cold_starts,
           "How many fresh processes to time. Default: 3, or 1 if one takes over 30 seconds", whole_number(1, 100)),
      flag("--price-per-hour", "N", plan.price_per_hour, "The machine's price, in any currency",
           std::bind_back(config::parse_number, 0, 1e9)),
      flag("--steps", "N", options.steps, "How often a diffusion pipeline's UNet runs for one image. Default: 20",
           whole_number(1, config::kMostSteps)),
      flag("--generate", "TOKENS", plan.generation.tokens,
           "Time a decoder's real loop as it generates this many tokens", whole_number(2, GenerationPlan::kMostTokens)),
      numbers_flag("--prompt-tokens", plan.generation.prompt_lengths,
                   "With --generate: the prompt's length. Default: that of the inputs",
                   whole_number(1, GenerationPlan::kMostTokens)),
      numbers_flag("--batch", plan.generation.batches,
                   "With --generate: how many sequences at once. Default: that of the inputs",
                   whole_number(1, GenerationPlan::kLargestBatch)),
      config_flag(given->config),
      prebuilt_flag(options.session),
      tolerance_flag(options.session)};
  return {"bench",
          "How fast is it, cold and warm, and what does it cost?",
          std::string(R"(Examples:
  whereran bench model.onnx --against cpu --price-per-hour 1.20
  whereran bench model.onnx model_fp16.onnx --concurrency 1,4
  whereran bench bert.onnx --dim sequence_length=32,128,512 --rate 200 --duration 30
  whereran bench smollm2/ --generate 64 --prompt-tokens 32,512 --batch 1,8
  whereran bench stable-diffusion/ --dim height=768 --dim width=512 --steps 30)") +
              kExitStatuses,
          {own, runtime_flags(options.session), session_flags(options.session, options.allowances),
           cycled_shape_flags(options), given->output.flags(options.allowances)},
          [given] { return run_bench(*given); }};
}

}  // namespace whereran::cli::inline commands
