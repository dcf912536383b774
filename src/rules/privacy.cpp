#include "rules/privacy.hpp"

namespace whereran {

void drop_private_data(Evidence& evidence) {
  for (SessionEvidence& session : evidence.sessions) session.request.session_config.erase("azure.auth_key");
}

}  // namespace whereran
