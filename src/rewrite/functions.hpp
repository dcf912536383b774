#pragma once

#include "rewrite/schemas.hpp"

/// A model's own functions. Their bodies have no types, so a call is replaced by its body before that is changed.
namespace whereran::rewrite {

/// Gives each attribute that refers to one of the call's the value that `find` has for it, or else leaves it out.
void resolve_references(Node& node, const std::function<const Attribute*(std::string_view)>& find);

void drop_uncalled_functions(Model& model);

/// With the calls that `is_chosen` replaced by their bodies, and the calls in those too. A function that has then lost
/// its last call is left out. The nodes and tensors of a call get the same names and ids whichever others are chosen.
/// `calls` gets, by the id of each new node, that of its call.
Model with_calls_inlined(Model model, const std::function<bool(size_t call)>& is_chosen,
                         std::map<size_t, size_t>& calls);

}  // namespace whereran::rewrite
