#pragma once

#include "rules/report.hpp"

namespace whereran::rules {

/// The whole judgement: the same evidence and policy always give the same report. The caller fills in its version.
Report judge(Evidence evidence, Policy policy);

/// 2 wins over 1, and 1 over 3. An allowed finding counts for nothing, unless the input was bad.
Status status_of(const std::vector<Finding>& findings, const Policy& policy = {});

/// Marks the findings that the policy allows, and sets the exit status.
void apply_allowances(Report& report);

/// Whether --strict ends an application over this report of its sessions, which still has its evidence.
bool must_stop(const Report& report);

}  // namespace whereran::rules
