#pragma once

#include "evidence/tuning.hpp"

/// What counts as a gain. Ratios are a candidate's over the given set-up's, round by round.
namespace whereran::tuning::inline search {

/// Whether more rounds would not change the outcome.
bool is_decided(Goal goal, const std::vector<double>& ratios);

/// Better, Same or Worse. It errs towards Better, which a confirmation then has to bear out.
Outcome outcome_of(Goal goal, const SideBySide& duel);

/// Why a confirmation does not show a gain; empty if it does. `all` has the rounds of every pair.
std::string doubt_about(Goal goal, const std::vector<SideBySide>& pairs, const SideBySide& all);

/// Whether a confirmation that failed still points to a gain that is worth a longer search.
bool may_be_a_gain(Goal goal, const SideBySide& all);

}  // namespace whereran::tuning::inline search
