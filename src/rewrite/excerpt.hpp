#pragma once

#include "rewrite/plan.hpp"

namespace whereran::rewrite {

/// A node and what takes its place, each as a model. They have the same inputs and outputs, under the model's names.
struct Excerpt {
  Model before;
  Model after;
};

/// With its rewrite if it has one, and else as it is converted. Both hold the constants that they read.
Excerpt excerpt_of(const Analysis& analysis, const Plan& plan, size_t id);

}  // namespace whereran::rewrite
