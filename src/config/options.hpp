#pragma once

#include "catalog/finding_codes.hpp"
#include "evidence/request.hpp"

/// The options that several operations share. Flags and whereran.toml both fill them.
namespace whereran::config {

/// Which ONNX Runtime to use, and how the application starts it.
struct RuntimeOptions {
  /// With none, one is searched for.
  Strings runtimes;
  std::optional<Preload> preload;
  /// In order. With none, the first GPU provider that loads is used.
  std::vector<ProviderChoice> providers;
  Strings provider_libraries;
  std::optional<double> timeout_seconds;
};

/// A model, or a folder of them, with the settings and the inputs of its session.
struct SessionOptions : RuntimeOptions {
  std::string model;
  Strings custom_ops;
  Options session_config;
  Options settings;
  std::optional<std::string> prebuilt;
  std::optional<double> tolerance;
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;
  /// Each is PATH or NAME=PATH.
  Strings inputs;
  std::optional<uint64_t> seed;

  [[nodiscard]] bool describes_inputs() const { return !shapes.empty() || !dims.empty() || !inputs.empty(); }
};

/// What may be found without failing.
struct Allowances {
  std::vector<Code> allow;
  std::optional<uint64_t> max_cpu_nodes;
};

/// A golden folder's own inputs serve, unless the options name others.
void use_golden_inputs(const std::string& golden, SessionOptions& options);

/// All but the runtime, which has yet to be found. Throws InputError for an option that is unknown or unsafe.
SessionSpec spec_of(const SessionOptions& options);

}  // namespace whereran::config
