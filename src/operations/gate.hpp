#pragma once

#include "config/config.hpp"
#include "operations/operation.hpp"
#include "watch/watcher.hpp"

namespace whereran {

struct GateOptions {
  std::string config = kDefaultConfig;
  /// In place of the config's.
  std::optional<std::string> runtime;
  std::optional<double> timeout_seconds;
  Allowances allowances;
};

struct GateResult {
  Report report;
  /// If the report passed: a strict watch that holds a service to the models that were admitted. It has no command yet.
  WatchRequest watch;
};

/// May a service with the config's models start? Every worker has let go of the devices when this returns.
Result<GateResult> gate(const GateOptions& options, const Context& context);

struct LockOptions {
  std::string config = kDefaultConfig;
  /// If the config does not exist, it is written for these models, with the settings below.
  Strings models;
  SessionOptions session;
  Allowances allowances;
};

struct LockResult {
  Report report;
  bool wrote_config = false;
};

/// Pins the config's set-up, if it passes.
Result<LockResult> lock(const LockOptions& options, const Context& context);

}  // namespace whereran
