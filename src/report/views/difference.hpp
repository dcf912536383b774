#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// What differs between two reports.
std::vector<Answer> difference_answers(const rules::Difference& difference);

/// One model on several runtimes, with a row for each.
Answer versions_answer(const std::vector<rules::SessionReport>& sessions);

/// A session's ORT version, and its path too if another session has the same.
std::string runtime_label(const std::vector<rules::SessionReport>& sessions, const rules::SessionReport& session);

}  // namespace whereran::report::inline views
