#pragma once

#include "rewrite/facts.hpp"

namespace whereran::rewrite {

/// The shape of a node's first output, as far as its inputs tell. It knows the operators that rewrites are made of. ORT
/// infers the shapes of a model's own tensors.
std::optional<Dims> infer_dims(const Node& node, const std::vector<Fact>& inputs);

}  // namespace whereran::rewrite
