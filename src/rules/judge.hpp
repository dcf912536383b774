#pragma once

#include "rules/report.hpp"

namespace whereran {

/// The whole judgement: the same evidence and policy always give the same report. The caller fills in its version.
Report judge(Evidence evidence, Policy policy);

/// Marks the findings that the policy allows, and sets the exit status.
void apply_allowances(Report& report);

}  // namespace whereran
