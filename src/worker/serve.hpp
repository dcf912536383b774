#pragma once

#include <string>

#include "util/names.hpp"

namespace whereran::worker {

/// Does each order that comes on stdin, and replies, until stdin ends.
void serve_orders(const std::string& scratch);

}  // namespace whereran::worker
