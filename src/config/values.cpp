#include "config/values.hpp"

#include "evidence/settings.hpp"
#include "model/tensor.hpp"
#include "util/units.hpp"

namespace whereran::config {
namespace {

bool starts_an_option(std::string_view part) {
  const std::string_view key = trim(part.substr(0, part.find('=')));
  return part.contains('=') && !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
         });
}

}  // namespace

int64_t parse_whole_number(std::string_view label, std::string_view text, int64_t least, int64_t most) {
  const auto number = parse_integer(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt("{}: \"{}\" is not a whole number from {}{}", label, text, least,
                       most == INT64_MAX ? " up" : " to " + count_text(static_cast<uint64_t>(most))));
}

double parse_number(std::string_view label, std::string_view text, double least, double most) {
  const auto number = parse_real(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt("{}: \"{}\" is not a number from {:g} to {}", label, text, least, figure_text(most)));
}

double parse_duration(std::string_view label, std::string_view text, double most_seconds) {
  const std::string plain = lower(trim(text));
  const size_t end = plain.find_last_of("0123456789.") + 1;
  for (const auto& [unit, seconds] :
       {std::pair{"", 1.0}, {"s", 1.0}, {"ms", 1e-3}, {"m", 60.0}, {"min", 60.0}, {"h", 3600.0}}) {
    const double value = parse_real(plain.substr(0, end)).value_or(0) * seconds;
    if (trim(std::string_view(plain).substr(end)) == unit && value > 0 && value <= most_seconds) return value;
  }
  throw InputError(
      fmt("{}: \"{}\" is not a number of seconds above 0, and up to {}", label, text, figure_text(most_seconds)),
      "give it as 90, 90s or 1.5m");
}

Dims parse_dims(std::string_view label, std::string_view text) {
  Dims dims;
  const std::string plain = replace_all(replace_all(lower(text), ",", "x"), "×", "x");
  if (plain == "scalar") return dims;
  for (const auto& part : split(plain, 'x')) dims.push_back(parse_whole_number(label, part, 0));
  if (dims.empty() || dims.size() > model::kMostDimensions) {
    throw InputError(
        fmt("{}: give from 1 to {} sizes, as in INPUT=1x3x224x224, or INPUT=scalar", label, model::kMostDimensions));
  }
  return dims;
}

std::pair<std::string, std::string> parse_entry(std::string_view label, std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || trim(text.substr(0, equals)).empty())
    throw InputError(fmt("{}: an option is not of the form KEY=VALUE", label));
  return {std::string(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1)))};
}

ProviderChoice parse_provider(std::string_view label, std::string_view text) {
  ProviderChoice choice{.id = provider_id(text.substr(0, text.find(':')))};
  if (choice.id.empty())
    throw InputError(fmt("{}: give the provider's name before its options, as in cuda:device_id=0", label));
  Strings options;
  for (const auto& part : split(between(text, ":", "").value_or(""), ',')) {
    if (options.empty() || starts_an_option(part)) {
      options.push_back(part);
    } else if (!trim(part).empty()) {
      options.back() += "," + part;
    }
  }
  for (const auto& option : options) {
    const auto [key, value] = parse_entry(label, option);
    if (value.empty()) throw InputError(fmt("{}: the option {} has no value", label, key));
    set_once(label, key, value, choice.options);
  }
  return choice;
}

int parse_sm(std::string_view label, std::string_view text) {
  const std::string plain = replace_all(replace_all(replace_all(lower(trim(text)), "sm", ""), "_", ""), ".", "");
  // As in 90a and 120f, which are code for that GPU or its family alone.
  const auto sm = parse_integer(plain.substr(0, plain.find_last_not_of("af") + 1));
  if (sm && *sm >= 30 && *sm < 200) return static_cast<int>(*sm);
  throw InputError(fmt("{}: \"{}\" is not a compute capability", label, text),
                   "give it as 86 or 8.6. `nvidia-smi --query-gpu=compute_cap --format=csv` prints it");
}

void add_codes(std::string_view list, std::vector<Code>& codes) {
  for (const auto& name : list.empty() ? Strings{""} : split(list, ',')) add_unique(codes, require_code(name));
}

void add_setting(std::string_view label, const std::string& key, const std::string& value, Options& settings) {
  const std::string name = replace_all(replace_all(lower(key), "-", "_"), "optimization", "optimisation");
  std::string plain;
  try {
    plain = setting_value(name, value);
  } catch (const InputError& error) {
    throw error.about(std::string(label));
  }
  set_once(label, name, plain, settings);
}

}  // namespace whereran::config
