#pragma once

#include "rules/report.hpp"

namespace whereran {

/// Gives a judged session its figures. It keeps a GPU's only if that GPU is proved to have run the model.
void add_bench(const SessionEvidence& evidence, SessionReport& report);

}  // namespace whereran
