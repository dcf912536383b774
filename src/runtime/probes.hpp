#pragma once

#include "runtime/survey.hpp"
#include "runtime/workshop.hpp"

namespace whereran {

/// Asks the providers about each kind of node that was left on the CPU: alone, and then in variants, until one is
/// taken. Each such change is then tried on the whole model. Nothing is run. Each answer is sent as it comes.
void probe_cpu_nodes(Workshop& shop, Survey& survey);

}  // namespace whereran
