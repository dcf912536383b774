#pragma once

#include "operations/operation.hpp"

namespace whereran::operations {

struct ImageOptions {
  /// A container image, or a Compose or Kubernetes file, which takes no other option but the allowances.
  std::string target;
  config::Allowances allowances;
  /// Its providers, preload and time-out are used.
  config::RuntimeOptions runtime;
  std::string tag;
  std::string platform;
  /// Each is NAME=VALUE.
  Strings env;
  /// Of the host that the image is meant for.
  std::optional<std::string> driver;
  std::optional<int> sm;
};

/// Will this container work, and what is dead weight?
Result<rules::Report> audit_container(const ImageOptions& options, const os::Context& context);

}  // namespace whereran::operations
