#pragma once

#include "report/views/view.hpp"

namespace whereran {

/// The decision, with a row for each model and budget.
Answer admission_answer(const Report& report);

/// For one screen of a log: the first few findings that count against it.
std::vector<Finding> refusing_findings(const Report& report);

}  // namespace whereran
