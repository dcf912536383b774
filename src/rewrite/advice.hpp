#pragma once

#include "rewrite/offers.hpp"

/// What check asks of the rewrites. Models pass as bytes, and weights on disk stay there.
namespace whereran::rewrite {

/// With each node converted, and none rewritten. Nothing if some node has no form at that opset.
std::optional<std::string> moved_to_opset(std::string_view bytes, int64_t opset, const Inferred& inferred = {});

/// Whether the provider takes some rewrite of the one node of this model.
KnownCure cure_of(std::string_view bytes, const AskProvider& ask);

}  // namespace whereran::rewrite
