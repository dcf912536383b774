#include "commands/arguments.hpp"

#include <cctype>
#include <cstdlib>

#include "catalog/providers.hpp"
#include "evidence/settings.hpp"
#include "model/tensor.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/names.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr int64_t kMostRuns = 1'000'000;
constexpr double kYear = 365.0 * 24 * 3600;

std::pair<std::string, std::string> split_at(std::string_view text, size_t equals, std::string_view flag,
                                             std::string_view form) {
  if (equals == std::string_view::npos || trim(text.substr(0, equals)).empty()) {
    // An option or an entry may be a secret, and the gate's refusal is kept in a log.
    const bool is_private = is_one_of(flag, {"--provider", "--session-config"});
    throw InputError(fmt("{}: {} is not of the form {}", flag, is_private ? "an option" : fmt("\"{}\"", text), form));
  }
  return {std::string(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1)))};
}

template <typename Value>
void set_once(std::map<std::string, Value>& map, const std::string& key, const Value& value, std::string_view flag) {
  if (map.try_emplace(key, value).first->second != value)
    throw InputError(fmt("{}: {} is given two values", flag, key));
}

Dims parse_dims(const std::string& text) {
  Dims dims;
  const std::string plain = replace_all(replace_all(lower(text), ",", "x"), "×", "x");
  if (plain == "scalar") return dims;
  for (const auto& part : split(plain, 'x')) dims.push_back(parse_whole_number("--shape", part, 0));
  if (dims.empty() || dims.size() > kMostDimensions) {
    throw InputError(
        fmt("--shape: give from 1 to {} sizes, as in INPUT=1x3x224x224, or INPUT=scalar", kMostDimensions));
  }
  return dims;
}

bool starts_an_option(std::string_view part) {
  const std::string_view key = trim(part.substr(0, part.find('=')));
  return part.contains('=') && !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
         });
}

/// ORT writes beside the model for these, or unlinks the path that they name.
void refuse_writing(std::string_view flag, const std::string& key, const std::string& value) {
  const bool writes =
      contains_any(key, {"ep.context_enable", "dump_ep_context_model", "optimized_model", "save_model_format",
                         "collect_node_memory_stats_to_file", "debug_layout_transformation"});
  if (writes && !is_one_of(lower(value), {"0", "false"})) {
    throw InputError(fmt("{}: {} makes ONNX Runtime write files, which a check must not do", flag, key),
                     "leave it out: it does not change where nodes run");
  }
}

/// A bare name would be searched for by the loader, and not taken from the working folder.
Strings library_paths(const Strings& paths, std::string_view flag) {
  Strings absolute;
  for (const auto& path : paths) {
    if (!is_file(path))
      throw InputError(fmt("{}: {} {}", flag, path, exists(path) ? "is not a file" : "does not exist"));
    add_unique(absolute, absolute_path(path));
  }
  return absolute;
}

std::string why_not_predicted(const Provider& provider) {
  if (provider.proof == Proof::CudaContext)
    return "TensorRT's own parser and builder choose its nodes, and they need a GPU";
  if (provider.proof == Proof::IsCpu) return "it needs no GPU, so it can be measured";
  if (provider.style == Style::Compiles) return "its compiler chooses its nodes, for the device that it finds";
  if (provider.proof == Proof::VulkanAdapter)
    return "it can be measured with no GPU, on a software Vulkan driver such as lavapipe";
  return "whereran has stand-ins only for CUDA's libraries";
}

void make_prediction(const SessionFlags& flags, CheckRequest& request) {
  if (flags.runs || flags.tolerance || !flags.provider_libraries.empty() ||
      parse_preload(flags.preload.value_or("none")) != Preload::None)
    throw InputError(
        "--predict runs nothing and loads no CUDA library or plugin, so it takes no --runs, --tolerance, --preload or "
        "--provider-library");
  if (request.providers.empty()) request.providers = {{std::string(kPredictable)}};
  const bool has_cuda = std::ranges::contains(request.providers, kPredictable, &ProviderChoice::id);
  for (const ProviderChoice& choice : request.providers) {
    if (choice.id == kPredictable || (choice.id == kCpu && has_cuda)) continue;
    throw InputError(
        fmt("--predict: {} cannot be predicted: {}", choice.id, why_not_predicted(*find_provider(choice.id))),
        "predict with `--provider cuda` alone, or leave out --predict");
  }
  request.predicts = true;
  if (flags.sm) request.sm = parse_sm(*flags.sm);
}

std::vector<ProviderChoice> parse_providers(const SessionFlags& flags) {
  std::vector<ProviderChoice> choices;
  for (const auto& text : flags.providers) {
    ProviderChoice choice = parse_provider(text);
    if (find_provider(choice.id) == nullptr && flags.provider_libraries.empty()) {
      Strings ids;
      for (const Provider& provider : providers()) ids.emplace_back(provider.id);
      if (is_one_of(lower(choice.id), {"gpu", "npu"}))
        throw InputError(fmt("--provider: there is no provider \"{}\"", choice.id),
                         "leave it out, and the first GPU provider that loads is used. Or choose from " + join(ids));
      throw InputError(fmt("--provider: there is no provider \"{}\"", choice.id),
                       choice.id.contains(',')
                           ? "repeat --provider for each one, in order"
                           : suggest(choice.id, ids, "choose from " + join(ids) + ", or give --provider-library"));
    }
    if (std::ranges::contains(choices, choice.id, &ProviderChoice::id))
      throw InputError(fmt("--provider: {} is given twice", choice.id));
    if (choice.id == kCpu && !choice.options.empty()) throw InputError("--provider: cpu takes no options");
    for (const auto& [key, value] : choice.options) refuse_writing("--provider", key, value);
    choices.push_back(std::move(choice));
  }
  return choices;
}

}  // namespace

int64_t parse_whole_number(std::string_view flag, std::string_view text, int64_t least, int64_t most) {
  const auto number = parse_integer(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt("{}: \"{}\" is not a whole number from {}{}", flag, text, least,
                       most == INT64_MAX ? " up" : " to " + count_text(static_cast<uint64_t>(most))));
}

double parse_number(std::string_view flag, std::string_view text, double least, double most) {
  const auto number = parse_real(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt("{}: \"{}\" is not a number from {:g} to {}", flag, text, least, figure_text(most)));
}

double parse_duration(std::string_view flag, std::string_view text, double most_seconds) {
  const std::string plain = lower(trim(text));
  const size_t end = plain.find_last_of("0123456789.") + 1;
  for (const auto& [unit, seconds] :
       {std::pair{"", 1.0}, {"s", 1.0}, {"ms", 1e-3}, {"m", 60.0}, {"min", 60.0}, {"h", 3600.0}}) {
    const double value = parse_real(plain.substr(0, end)).value_or(0) * seconds;
    if (trim(std::string_view(plain).substr(end)) == unit && value > 0 && value <= most_seconds) return value;
  }
  throw InputError(
      fmt("{}: \"{}\" is not a number of seconds above 0, and up to {}", flag, text, figure_text(most_seconds)),
      "give it as 90, 90s or 1.5m");
}

ProviderChoice parse_provider(std::string_view text) {
  ProviderChoice choice{.id = provider_id(text.substr(0, text.find(':')))};
  if (choice.id.empty())
    throw InputError("--provider: give the provider's name before its options, as in cuda:device_id=0");
  Strings options;
  for (const auto& part : split(between(text, ":", "").value_or(""), ',')) {
    if (options.empty() || starts_an_option(part)) {
      options.push_back(part);
    } else if (!trim(part).empty()) {
      options.back() += "," + part;
    }
  }
  for (const auto& option : options) {
    const auto [key, value] = split_at(option, option.find('='), "--provider", "key=value");
    if (value.empty()) throw InputError(fmt("--provider: the option {} has no value", key));
    set_once(choice.options, key, value, "--provider");
  }
  return choice;
}

int parse_sm(const std::string& text) {
  const std::string plain = replace_all(replace_all(replace_all(lower(trim(text)), "sm", ""), "_", ""), ".", "");
  // As in 90a and 120f, which are code for that GPU or its family alone.
  const auto sm = parse_integer(plain.substr(0, plain.find_last_not_of("af") + 1));
  if (sm && *sm >= 30 && *sm < 200) return static_cast<int>(*sm);
  throw InputError(fmt("--sm: \"{}\" is not a compute capability", text),
                   "give it as 86 or 8.6. `nvidia-smi --query-gpu=compute_cap --format=csv` prints it");
}

Preload parse_preload(std::string_view text) {
  if (const auto preload = from_name<Preload>(lower(trim(text)))) return *preload;
  throw InputError(fmt("--preload: \"{}\" is not none, ort or torch", text));
}

CheckRequest parse_request(const SessionFlags& flags) {
  CheckRequest request{.model = flags.model,
                       .providers = parse_providers(flags),
                       .provider_libraries = library_paths(flags.provider_libraries, "--provider-library"),
                       .custom_op_libraries = library_paths(flags.custom_ops, "--custom-ops"),
                       .inputs = {.files = flags.inputs}};
  for (const auto& text : flags.session_config) {
    const auto [key, value] = split_at(text, text.find('='), "--session-config", "KEY=VALUE");
    refuse_writing("--session-config", key, value);
    set_once(request.session_config, key, value, "--session-config");
  }
  for (const auto& text : flags.settings) {
    const auto [key, value] = split_at(text, text.find('='), "--setting", "KEY=VALUE");
    const std::string name = replace_all(replace_all(lower(key), "-", "_"), "optimization", "optimisation");
    try {
      const std::string plain = setting_value(name, value);
      if (request.settings.try_emplace(name, plain).first->second != plain)
        throw InputError(name + " is given two values");
    } catch (const InputError& error) {
      throw InputError(fmt("--setting: {}", error.what()), error.help());
    }
  }
  request.prebuilt = flags.prebuilt.value_or("");
  if (flags.prebuilt && (request.prebuilt.empty() || flags.predict))
    throw InputError("--prebuilt: give a folder that prebuild wrote, and no --predict");
  if (flags.tolerance) request.tolerance = parse_number("--tolerance", *flags.tolerance, 0, 1e6);
  for (const auto& text : flags.shapes) {
    const auto [name, sizes] = split_at(text, text.rfind('='), "--shape", "INPUT=1x3x224x224");
    set_once(request.inputs.shapes, name, parse_dims(sizes), "--shape");
  }
  for (const auto& text : flags.dims) {
    const auto [name, size] = split_at(text, text.rfind('='), "--dim", "NAME=N");
    set_once(request.inputs.dims, name, parse_whole_number("--dim", size, 0), "--dim");
  }
  if (flags.seed) request.inputs.seed = static_cast<uint64_t>(parse_whole_number("--seed", *flags.seed, 0));
  if (flags.runs) request.runs = static_cast<int>(parse_whole_number("--runs", *flags.runs, 1, kMostRuns));
  if (flags.timeout) request.timeout_seconds = parse_duration("--timeout", *flags.timeout, kYear);
  if (flags.sm && !flags.predict) throw InputError("--sm is for a GPU that is not at hand, so it needs --predict");
  if (flags.predict) make_prediction(flags, request);
  return request;
}

double parse_percent(std::string_view flag, std::string_view text) {
  constexpr double kMost = 100'000;
  if (text.ends_with('%')) text.remove_suffix(1);
  return parse_number(flag, text, 0, kMost) / 100;
}

Policy parse_policy(const ReportFlags& flags, Policy policy) {
  for (const auto& list : flags.allow) {
    for (const auto& code : list.empty() ? Strings{""} : split(list, ',')) add_unique(policy.allow, require_code(code));
  }
  if (flags.max_cpu_nodes)
    policy.max_cpu_nodes = static_cast<uint64_t>(parse_whole_number("--max-cpu-nodes", *flags.max_cpu_nodes, 0));
  return policy;
}

}  // namespace whereran
