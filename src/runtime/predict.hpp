#pragma once

#include "runtime/workshop.hpp"

namespace whereran {

/// Has the real CUDA provider place the model over stand-ins, and asks it for its reasons. Its sessions are never run.
void predict(Workshop& shop);

}  // namespace whereran
