#pragma once

#include "commands/commands.hpp"
#include "evidence/request.hpp"

namespace whereran {

/// What check and doctor share: find the runtime, collect, judge and deliver.
Status examine(CheckRequest request, const SessionFlags& session, const ReportFlags& flags);

}  // namespace whereran
