#pragma once

#include <string_view>

#include "commands/commands.hpp"

/// From the text of flags to values. Each throws InputError that names the flag.
namespace whereran {

int64_t parse_whole_number(std::string_view flag, std::string_view text, int64_t least, int64_t most = INT64_MAX);
double parse_number(std::string_view flag, std::string_view text, double least, double most);
/// Seconds, from 90, 90s, 500ms, 1.5m or 1h.
double parse_duration(std::string_view flag, std::string_view text, double most_seconds);

/// NAME[:key=value,…]. A value may hold commas, as TensorRT's shape profiles and OpenVINO's device lists do.
ProviderChoice parse_provider(std::string_view text);

/// 86 from 86, 8.6 or sm_86.
int parse_sm(const std::string& text);

Preload parse_preload(std::string_view text);

/// 0.25 from 25 or 25%.
double parse_percent(std::string_view flag, std::string_view text);

/// All but the runtime, which is left to find_runtime.
CheckRequest parse_request(const SessionFlags& flags);

/// `policy` with the flags' allowances added, and their threshold in place of its own.
Policy parse_policy(const ReportFlags& flags, Policy policy = {});

}  // namespace whereran
