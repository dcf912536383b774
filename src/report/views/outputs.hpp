#pragma once

#include "report/views/view.hpp"

namespace whereran {

/// What compare found, for one model or for a pipeline's parts. Nothing if no output was measured.
std::optional<Answer> outputs_answer(const std::vector<const SessionReport*>& sessions);

}  // namespace whereran
