#pragma once

#include <map>
#include <string>

#include "evidence/request.hpp"
#include "model/graph.hpp"

namespace whereran::model::inline inputs {

/// How many values InputRequest::size_choice has.
int size_choices();

/// A shape for every input, by name: for a collection, that of the tensors in it. Dimensions that share a name get one
/// value: from `given` or the request, else from the weights that the input meets, else from the request's hints, else
/// a default that suits the name.
/// Throws InputError if the request does not fit the model.
std::map<std::string, Dims> choose_input_shapes(const Graph& graph, const InputRequest& request,
                                                const std::map<std::string, Dims>& given);

}  // namespace whereran::model::inline inputs
