#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "util/names.hpp"

namespace whereran::watch::inline metrics {

constexpr size_t kLongestMetricsRequest = 16384;

/// The HTTP response to the bytes that a client has sent so far. Nothing while more must come, which is never so past
/// the longest request.
std::optional<std::string> metrics_response(std::string_view request, const std::function<std::string()>& page);

}  // namespace whereran::watch::inline metrics
