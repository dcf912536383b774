#pragma once

#include "rules/report.hpp"

namespace whereran::rules::inline bench {

/// Once the sessions are judged: gives each pipeline its weakest part's verdict, and labels what stands side by side by
/// what sets it apart.
void add_subjects(const Evidence& evidence, Report& report);

}  // namespace whereran::rules::inline bench
