#pragma once

#include "rewrite/analysis.hpp"

/// A declared shape may be that of the exporter's example. ORT believes it all the same, and folds a Shape node by it.
namespace whereran::rewrite {

/// With no size declared but those of the model's inputs. The ranks of the bodies' inputs stay.
Model without_declared_sizes(Model model);

/// If a rewrite reads a shape at run time, makes each declared size dynamic that `analysis` has not found to be fixed.
void loosen_unproved_sizes(Graph& graph, const Analysis& analysis);

}  // namespace whereran::rewrite
