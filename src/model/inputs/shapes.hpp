#pragma once

#include <map>
#include <string>

#include "evidence/request.hpp"
#include "model/graph.hpp"

namespace whereran::model::inline inputs {

/// A shape for every tensor input, by name. Dimensions that share a name get one value: from `given`, --shape or
/// --dim, else from the weights that the input meets, else a small default that suits the name.
/// Throws InputError if the request does not fit the model.
std::map<std::string, Dims> choose_input_shapes(const Graph& graph, const InputRequest& request,
                                                const std::map<std::string, Dims>& given);

}  // namespace whereran::model::inline inputs
