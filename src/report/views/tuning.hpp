#pragma once

#include "report/views/view.hpp"

namespace whereran {

Answer tuning_answer(const Tuning& tuning, const SessionReport& session);
Answer prebuild_answer(const Report& report);

/// For the rows of a session's proof.
std::string engine_text(const EngineResult& engine);
Table fusions_table(const SessionReport& session);

}  // namespace whereran
