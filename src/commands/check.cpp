#include "commands/arguments.hpp"
#include "commands/examine.hpp"

namespace whereran {

Status run_check(const SessionFlags& session, const ReportFlags& flags) {
  const CheckRequest request = parse_request(session);
  return conclude(Command::Check, collect({read_target(request, {request.inputs})}, session, flags).evidence, flags,
                  {.notes_fusion = flags.verbose});
}

}  // namespace whereran
