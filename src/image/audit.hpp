#pragma once

#include "evidence/image.hpp"
#include "os/context.hpp"

namespace whereran::image {

struct AuditRequest {
  /// An archive, a layout, a root folder, or a name.
  std::string target;
  std::string tag;
  std::string platform;
  /// Each is NAME=VALUE, on top of the image's own.
  Strings environment;
  std::vector<ProviderChoice> providers;
  Preload preload = Preload::None;
  /// For docker, podman or skopeo.
  double timeout_seconds = 600;
};

/// Reads the image, and runs nothing of it. Throws InputError.
ImageEvidence audit_image(const AuditRequest& request, const os::Context& context);

}  // namespace whereran::image
