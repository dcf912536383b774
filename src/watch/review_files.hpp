#pragma once

#include "watch/ledger.hpp"

namespace whereran {

/// Reviews a session, with its files brought back if they have gone, and as the user who made it. `scratch` is a
/// private folder in one that every user can enter. Throws InputError.
SessionEvidence review_with_files(const Review& review, const Ledger::Files& files, const Sighting& sighting,
                                  const std::string& scratch, const std::function<bool()>& should_stop);

}  // namespace whereran
