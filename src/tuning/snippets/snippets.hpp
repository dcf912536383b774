#pragma once

#include "evidence/evidence.hpp"

namespace whereran::tuning::inline snippets {

/// Code that makes this session and runs it, and a [[model]] that asks for `configured`. `outputs` are the model's.
Snippets make_snippets(const SessionEvidence& session, const Strings& outputs, const SessionSpec& configured);

/// For a user who has that [[model]] already: its keys alone, with a comment that says so.
void as_changes(std::optional<Snippets>& snippets);

}  // namespace whereran::tuning::inline snippets
