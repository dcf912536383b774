#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline gate {

/// Once the sessions are judged: adds the budgets' results, and the findings of the budgets and the lock. No session
/// gets through with hardware that is not real, unless it asked for the CPU or that finding is allowed.
void add_admission(const Evidence& evidence, Report& report);

}  // namespace whereran::rules::inline gate
