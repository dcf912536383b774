#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

Answer tuning_answer(const Tuning& tuning, const rules::SessionReport& session);
Answer prebuild_answer(const rules::Report& report);

/// For the rows of a session's proof.
std::string engine_text(const rules::EngineResult& engine);
Table fusions_table(const rules::SessionReport& session);

}  // namespace whereran::report::inline views
