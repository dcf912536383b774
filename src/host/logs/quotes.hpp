#pragma once

#include "catalog/logged/signs.hpp"
#include "evidence/setup.hpp"
#include "host/logs/wrapped_lines.hpp"

namespace whereran::host::inline logs {

struct Quote {
  Sign sign = Sign::Unknown;
  LogMatch match;
  /// Equal for messages that mean the same, whichever node, time or process they are from.
  std::string key;
};

/// The message from ORT's own words on, because what a logger puts before those may name a host or a user. Nothing if
/// it is no sign of a fault. `around` has the lines before and after it.
std::optional<Quote> quote_of(const WholeMessage& message, std::string_view around);

}  // namespace whereran::host::inline logs
