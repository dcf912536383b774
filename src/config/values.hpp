#pragma once

#include "catalog/finding_codes.hpp"
#include "evidence/request.hpp"
#include "model/graph.hpp"
#include "util/error.hpp"

/// From the text of a flag or a key to its value. Each throws an InputError that starts with `label`.
namespace whereran::config {

constexpr double kLongestTimeout = 365.0 * 24 * 3600;
constexpr double kLargestTolerance = 1e6;
constexpr int64_t kMostSteps = 10'000;

int64_t parse_whole_number(std::string_view label, std::string_view text, int64_t least, int64_t most = INT64_MAX);
double parse_number(std::string_view label, std::string_view text, double least, double most);
/// Seconds, from 90, 90s, 500ms, 1.5m or 1h.
double parse_duration(std::string_view label, std::string_view text, double most_seconds);
/// 1x3x224x224, 1,3,224,224 or scalar.
Dims parse_dims(std::string_view label, std::string_view text);
/// NAME[:key=value,…]. A value may hold commas, as TensorRT's shape profiles and OpenVINO's device lists do.
ProviderChoice parse_provider(std::string_view label, std::string_view text);
/// 86 from 86, 8.6 or sm_86.
int parse_sm(std::string_view label, std::string_view text);

/// In any letter case, and with -ized for -ised.
template <NamedEnum E>
E parse_name(std::string_view label, std::string_view text) {
  if (const auto value = from_name<E>(replace_all(lower(trim(text)), "ized", "ised"))) return *value;
  const auto names = names_of(E{});
  throw InputError(fmt("{}: \"{}\" is not one of {}", label, text, join({names.begin(), names.end()})));
}

/// The two sides of KEY=VALUE. The error does not quote the text, which may be a secret.
std::pair<std::string, std::string> parse_entry(std::string_view label, std::string_view text);

template <typename Value>
void set_once(std::string_view label, const std::string& key, const Value& value, std::map<std::string, Value>& map) {
  if (map.try_emplace(key, value).first->second != value)
    throw InputError(fmt("{}: {} is given two values", label, key));
}

/// From names with commas between.
void add_codes(std::string_view list, std::vector<Code>& codes);

/// In the one way to write its key and its value.
void add_setting(std::string_view label, const std::string& key, const std::string& value, Options& settings);

}  // namespace whereran::config
