#include "commands/arguments.hpp"
#include "commands/examine.hpp"
#include "model/model_file.hpp"

namespace whereran {

Status run_check(const SessionFlags& session, const ReportFlags& flags) {
  CheckRequest request = parse_request(session);
  identify_model(request.model);
  return examine(std::move(request), session, flags);
}

}  // namespace whereran
