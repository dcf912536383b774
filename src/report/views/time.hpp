#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// Where an application's wall time went, and the most that a faster GPU could save.
Answer time_answer(const Application& application);

}  // namespace whereran::report::inline views
