#pragma once

#include "evidence/gate.hpp"

namespace whereran::config {

std::string lock_text(const std::vector<Pin>& pins);

/// Throws InputError.
std::vector<Pin> read_lock(const std::string& path);

}  // namespace whereran::config
