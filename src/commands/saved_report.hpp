#pragma once

#include "rules/report.hpp"

namespace whereran {

/// Throws InputError if the file is not a report that this release can read.
Report read_report(const std::string& path);

}  // namespace whereran
