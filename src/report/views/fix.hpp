#pragma once

#include "report/views/view.hpp"

namespace whereran::report::inline views {

/// What fix did to each model: before and after, each kind of rewrite, and what is left.
std::vector<Answer> fix_answers(const rules::Report& report);
/// Node by node.
std::vector<Table> fix_tables(const Fix& fix);

}  // namespace whereran::report::inline views
