#pragma once

#include "report/views/view.hpp"

namespace whereran {

/// For an image, or for a file that runs one.
Answer image_answer(const Report& report);

}  // namespace whereran
