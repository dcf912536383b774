#pragma once

#include "evidence/image.hpp"

namespace whereran::image {

/// The services of a Compose file, or the containers of Kubernetes' objects, in YAML or JSON. Throws InputError.
DeploymentEvidence read_deployment(const std::string& path);

}  // namespace whereran::image
