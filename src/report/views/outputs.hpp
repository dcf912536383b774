#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// What compare found, for one model or for a pipeline's parts. Nothing if no output was measured.
std::optional<Answer> outputs_answer(const std::vector<const rules::SessionReport*>& sessions);

}  // namespace whereran::report::inline views
