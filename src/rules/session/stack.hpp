#pragma once

#include "evidence/evidence.hpp"
#include "rules/report.hpp"

namespace whereran::rules::inline session {

/// Fills in the report's `stack` and `libraries`: what the providers stand on, whether or not it is at fault.
void describe_stack(const Machine& machine, const Setup& setup, SessionReport& report);

void list_libraries_in_use(const std::vector<LibraryCopy>& libraries, SessionReport& report);

}  // namespace whereran::rules::inline session
