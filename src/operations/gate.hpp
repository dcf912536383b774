#pragma once

#include "config/config.hpp"
#include "operations/operation.hpp"
#include "watch/watcher.hpp"

namespace whereran::operations {

struct GateOptions {
  std::string config = config::kDefaultConfig;
  /// In place of the config's.
  std::optional<std::string> runtime;
  std::optional<double> timeout_seconds;
  config::Allowances allowances;
};

struct GateResult {
  rules::Report report;
  /// If the report passed: a strict watch that holds a service to the models that were admitted. It has no command yet.
  watch::WatchRequest watch;
};

/// May a service with the config's models start? Every worker has let go of the devices when this returns.
Result<GateResult> gate(const GateOptions& options, const os::Context& context);

struct LockOptions {
  std::string config = config::kDefaultConfig;
  /// If the config does not exist, it is written for these models, with the settings below.
  Strings models;
  config::SessionOptions session;
  config::Allowances allowances;
};

struct LockResult {
  rules::Report report;
  bool wrote_config = false;
};

/// Pins the config's set-up, if it passes.
Result<LockResult> lock(const LockOptions& options, const os::Context& context);

}  // namespace whereran::operations
