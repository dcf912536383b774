#pragma once

#include "runtime/contender.hpp"

namespace whereran {

/// Loads every candidate's models into one process, which proves that they fit, and measures what their budgets ask
/// about. That process has ended when this returns.
void try_budgets(Evidence& evidence, const std::function<void(const std::string&)>& on_progress);

}  // namespace whereran
