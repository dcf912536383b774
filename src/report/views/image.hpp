#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// For an image, or for a file that runs one.
Answer image_answer(const rules::Report& report);

}  // namespace whereran::report::inline views
