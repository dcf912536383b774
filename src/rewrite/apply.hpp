#pragma once

#include "rewrite/plan.hpp"

namespace whereran::rewrite {

/// Whether following the plan, with the rewrites of the nodes in `chosen`, changes this node.
bool is_changed(const Plan& plan, const std::set<size_t>& chosen, const Node& node);

/// The model at the plan's opset, with those rewrites and any that the opset needs. A Cast that undoes a lossless one
/// is skipped, and what is then no longer needed is left out.
Model apply_plan(Model model, const Plan& plan, const std::set<size_t>& chosen);

/// Only what it takes to compute these tensors, which become its outputs.
Model up_to(Model model, const Strings& tensors);

}  // namespace whereran::rewrite
