#pragma once

#include "evidence/fix.hpp"
#include "worker/tested_model.hpp"

namespace whereran::worker::inline questions {

/// On the CPU, with the inputs of the check, and with other sizes in the dynamic dimensions if the original takes any.
/// Empty if the original does not run.
std::vector<ShapeComparison> compare_whole(const TestedModel& fixed, const TestedModel& original, bool is_exact);

}  // namespace whereran::worker::inline questions
