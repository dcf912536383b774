#pragma once

#include "evidence/evidence.hpp"
#include "os/context.hpp"

namespace whereran::client::inline timing {

/// Loads every candidate's models into one process, which proves that they fit, and measures what their budgets ask
/// about. That process has ended when this returns.
Evidence try_budgets(const Evidence& checked, const os::Context& context);

}  // namespace whereran::client::inline timing
