#pragma once

#include <string>

namespace whereran {

/// A runner's own side: it does each order that comes on stdin, and replies, until stdin ends.
void serve_orders(const std::string& scratch);

}  // namespace whereran
