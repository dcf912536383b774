#pragma once

#include "fixing/search.hpp"

/// What was done to a model, and what was not, node by node.
namespace whereran::fixing {

std::vector<NodeRewrite> list_rewrites(RewriteSearch& search, const Candidate& candidate);

/// `inexact` is the best that inexact rewrites would give, where they are not allowed. It may be null.
std::vector<LeftNode> list_left(RewriteSearch& search, const Placements& placements, const std::set<size_t>& rewritten,
                                const Candidate* inexact);

InexactOffer offer_of(const Candidate& inexact);

}  // namespace whereran::fixing
