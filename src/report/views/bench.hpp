#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// A session that bench timed, under the name that its column gets.
struct Timed {
  std::string name;
  const rules::SessionReport* session;
};

/// Of one model, of several side by side, or of a pipeline's parts. `timed` must not be empty.
Answer times_answer(const std::vector<Timed>& timed);

/// The same for a pipeline, headed by the time of one image or pass.
Answer pass_answer(const rules::PipelineReport& pipeline, const std::vector<Timed>& timed);

/// "on the CPU", "partly on NVIDIA L4"
std::string place_text(const rules::SessionReport& session);

}  // namespace whereran::report::inline views
