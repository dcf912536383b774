#pragma once

#include "rules/report.hpp"

namespace whereran {

/// The whole judgement: the same evidence and policy always give the same report. The caller fills in its version.
Report judge(Evidence evidence, Policy policy);

/// Marks the findings that the policy allows, and sets the exit status.
void apply_allowances(Report& report);

/// Whether --strict ends an application over this report of its sessions, which still has its evidence.
bool must_stop(const Report& report);

}  // namespace whereran
