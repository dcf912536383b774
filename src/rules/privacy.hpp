#pragma once

#include "evidence/evidence.hpp"

namespace whereran {

/// Takes out of the evidence what no report may hold. Every report is made from what is left.
void drop_private_data(Evidence& evidence);

}  // namespace whereran
