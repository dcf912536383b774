#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// The decision, with a row for each model and budget.
Answer admission_answer(const rules::Report& report);

/// For one screen of a log: the first few findings that count against it.
std::vector<rules::Finding> refusing_findings(const rules::Report& report);

}  // namespace whereran::report::inline views
