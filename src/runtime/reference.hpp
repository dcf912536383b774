#pragma once

#include <vector>

#include "runtime/workshop.hpp"

namespace whereran {

/// Starts to load the model on the CPU, so that this overlaps the loading for the placement. It does nothing for a
/// large model, for which two sessions at once might not fit.
void prepare_reference(Workshop& shop);

/// Compares `outputs` with those of the model on the CPU alone, or with what CheckRequest::compare names. If they
/// differ, it looks for the first node that is wrong. `final_graph` may be null.
void compare_with_reference(Workshop& shop, const std::vector<Tensor>& outputs, const Graph* final_graph);

/// Whether the CPU alone also fails on these inputs. Nothing if it cannot load the model.
std::optional<bool> fails_on_cpu(Workshop& shop);

}  // namespace whereran
