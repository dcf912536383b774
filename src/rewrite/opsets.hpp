#pragma once

#include "rewrite/draft.hpp"

namespace whereran::rewrite {

/// No model is moved below this. Earlier opsets lack negative axes and much else.
constexpr int64_t kOldestTarget = 11;

/// The nodes that compute at opset `to` what `node` does at `from`. One of them is `node`, with its name, and its
/// bodies as they were. Nothing if `to` cannot say the same with that operator.
std::optional<Nodes> at_opset(Node node, int64_t from, int64_t to, Draft& draft);

/// Whether at_opset has only changed the version.
bool is_unchanged(const Node& node, const Nodes& converted);

}  // namespace whereran::rewrite
