#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// For bench, compare, and any report with a pipeline: the verdicts first, and then the figures.
std::vector<Answer> subject_answers(const rules::Report& report);

}  // namespace whereran::report::inline views
