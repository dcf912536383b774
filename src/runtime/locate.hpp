#pragma once

#include <functional>

#include "measure/criteria.hpp"
#include "runtime/workshop.hpp"

namespace whereran {

/// Looks for the first node that makes `wrong` differ from what `reference`, which may be `shop` itself, gives on the
/// CPU. It holds one session at a time, and a bounded share of the tensors. `final_graph` may be null.
void locate_divergence(Workshop& shop, Workshop& reference, const OutputDifference& wrong,
                       const std::string& reference_name, const std::function<Criterion(const Tensor&)>& criterion_of,
                       const Graph* final_graph);

}  // namespace whereran
