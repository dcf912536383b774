#include "cli/flags.hpp"

namespace whereran::cli {

Flag toggle(const char* name, bool& target, const char* help) {
  return {name, "", help, Flag::Form::Switch, [&target](auto /*label*/, const auto& /*text*/) { target = true; }};
}

Flag required(const char* name, std::string& target, const char* help) {
  return {name, " ", help, Flag::Form::Required, flag(name, "", target, help).take};
}

Flag program_flag(Strings& command, const char* help) {
  return {"COMMAND", "...", help, Flag::Form::Program, flag("", "", command, help).take};
}

Strings items_of(const std::string& list) { return list.empty() ? Strings{""} : split(list, ','); }

std::pair<std::string, std::string> named_value(std::string_view label, std::string_view text, std::string_view form) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || trim(text.substr(0, equals)).empty())
    throw InputError(fmt("{}: \"{}\" is not of the form {}", label, text, form));
  return {std::string(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1)))};
}

Flag shape_flag(const char* name, std::map<std::string, Dims>& shapes, const char* help) {
  return {name, "INPUT=1x3x224x224", help, Flag::Form::List, [&shapes](auto label, const auto& text) {
            const auto [input, sizes] = named_value(label, text, "INPUT=1x3x224x224");
            config::set_once(label, input, config::parse_dims(label, sizes), shapes);
          }};
}

Flag dim_flag(const char* name, std::map<std::string, int64_t>& dims, const char* help) {
  return {name, "NAME=N", help, Flag::Form::List, [&dims](auto label, const auto& text) {
            const auto [dimension, size] = named_value(label, text, "NAME=N");
            config::set_once(label, dimension, config::parse_whole_number(label, size, 0), dims);
          }};
}

Flag sm_flag(std::vector<int>& sms) {
  return {"--sm", "N", "With --predict: the GPU's compute capability. Repeat it for a mixed fleet. Default: 86",
          Flag::Form::List, [&sms](auto label, const auto& list) {
            constexpr size_t kMostSms = 16;
            for (const auto& text : list.empty() ? Strings{""} : items_of(list))
              add_unique(sms, config::parse_sm(label, text));
            if (sms.size() > kMostSms) throw InputError(fmt("{}: give at most {}", label, kMostSms));
          }};
}

Flag preload_flag(config::RuntimeOptions& options) {
  return flag("--preload", "none|ort|torch", options.preload,
              "What your application does first: nothing, onnxruntime.preload_dlls(), or import torch. Default: none",
              config::parse_name<Preload>);
}

Flag threshold_flag(config::Allowances& allowances) {
  return flag("--max-cpu-nodes", "N", allowances.max_cpu_nodes,
              "How many nodes that do real work may be on the CPU. Default: 0", whole_number(0));
}

Flag config_flag(std::optional<std::string>& path) {
  return flag("--config", "FILE", path, "Take what the flags leave out from MODEL's section of this whereran.toml");
}

Flag prebuilt_flag(config::SessionOptions& options) {
  return flag("--prebuilt", "DIR", options.prebuilt, "Use what prebuild wrote in DIR, and check that it is up to date");
}

Flag tolerance_flag(config::SessionOptions& options) {
  return flag(
      "--tolerance", "N", options.tolerance,
      "How far the outputs may differ. Default: chosen for each output, from its precision and from measured rounding",
      std::bind_back(config::parse_number, 0, config::kLargestTolerance));
}

Flags runtime_flags(config::RuntimeOptions& options) {
  return {
      flag("--runtime", "PATH", options.runtimes,
           "Your ONNX Runtime: a venv, conda prefix, Python interpreter, node_modules, unpacked release or library. "
           "Default: WHERERAN_RUNTIME, the active Python environment, ./node_modules, the loader's path. check and "
           "bench take several, and compare them"),
      flag("--provider", "NAME[:key=value,...]", options.providers,
           fmt("One of {}. Repeat the flag to give several, in order. Default: the first GPU provider that loads",
               join(provider_ids()))
               .c_str(),
           config::parse_provider),
      flag("--provider-library", "PATH", options.provider_libraries, "A plugin provider's library"),
      preload_flag(options), timeout_flag(options.timeout_seconds)};
}

Flags session_flags(config::SessionOptions& options, config::Allowances& allowances) {
  const auto add_entry = [&options](auto label, const auto& text) {
    const auto [key, value] = config::parse_entry(label, text);
    config::set_once(label, key, value, options.session_config);
  };
  const auto add_named_setting = [&options](auto label, const auto& text) {
    const auto [key, value] = named_value(label, text, "KEY=VALUE");
    config::add_setting(label, key, value, options.settings);
  };
  return {flag("--custom-ops", "PATH", options.custom_ops, "A library of custom operators"),
          {"--session-config", "KEY=VALUE", "A session configuration entry", Flag::Form::List, add_entry},
          {"--setting", "KEY=VALUE",
           "A setting that tune gives: threads, optimisation, cpu_arena, memory_pattern, arena_shrinkage, io_binding "
           "or fixed_dims",
           Flag::Form::List, add_named_setting},
          threshold_flag(allowances),
          flag("--seed", "N", options.seed, "The seed for generated inputs. Default: 0", whole_number(0)),
          flag("--inputs", "[NAME=]PATH", options.inputs,
               "A .npy or .npz file, or a test_data_set folder. Inputs that are not given are generated")};
}

std::vector<Flags> model_flags(const Flags& own, config::SessionOptions& options, config::Allowances& allowances,
                               const Flags& last) {
  const Flags shapes{shape_flag("--shape", options.shapes, "The shape of a generated input"),
                     dim_flag("--dim", options.dims, "The size of a named dimension")};
  return {own, runtime_flags(options), session_flags(options, allowances), shapes, last};
}

std::string flag_for_option(std::string_view option) {
  for (const auto& [name, spelling] : {std::pair{"providers", "--provider"},
                                       {"provider_libraries", "--provider-library"},
                                       {"shapes", "--shape"},
                                       {"dims", "--dim"},
                                       {"settings", "--setting"},
                                       {"media", "--as"},
                                       {"tries", "--try"},
                                       {"skips", "--skip"}}) {
    if (option == name) return spelling;
  }
  return "--" + replace_all(std::string(option), "_", "-");
}

void require_model(const std::string& model, std::string_view command) {
  if (model.empty()) throw InputError("MODEL is required", fmt("see `whereran {} --help`", command));
}

}  // namespace whereran::cli
