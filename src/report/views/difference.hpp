#pragma once

#include "report/views/view.hpp"

namespace whereran {

/// What differs between two reports.
std::vector<Answer> difference_answers(const Difference& difference);

/// One model on several runtimes, with a row for each.
Answer versions_answer(const std::vector<SessionReport>& sessions);

/// A session's ORT version, and its path too if another session has the same.
std::string runtime_label(const std::vector<SessionReport>& sessions, const SessionReport& session);

}  // namespace whereran
