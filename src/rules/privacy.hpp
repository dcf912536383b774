#pragma once

#include "rules/report.hpp"

namespace whereran::rules {

/// Leaves in the evidence only what is known to be safe: see catalog/safe_text.hpp. Every report is made from what is
/// left, and a second call changes nothing.
void drop_private_data(Evidence& evidence);

/// The same for a saved report, which an earlier release may have judged from all of its evidence.
void drop_private_data(Report& report);

/// Whether a value is known to be no secret. `name` is a Tweak's.
bool is_safe_tweak(const std::string& name, const std::string& value);

}  // namespace whereran::rules
