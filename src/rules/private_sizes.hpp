#pragma once

#include "evidence/evidence.hpp"

namespace whereran::rules {

/// A size can be an input's value, as that of a Range is. Rounds each such size up to a power of two, with the counts
/// that follow from it. A size that the weights decide, such as the length of generated speech, stays exact.
void round_private_sizes(SessionEvidence& session);

}  // namespace whereran::rules
