#pragma once

#include "operations/operation.hpp"

namespace whereran::operations {

/// One end of the range of shapes that is served. What it leaves out is as the session has it.
struct ShapeBound {
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;

  [[nodiscard]] bool empty() const { return shapes.empty() && dims.empty(); }
};

struct PrebuildOptions {
  /// Its `prebuilt` is the folder to write.
  config::SessionOptions session;
  config::Allowances allowances;
  /// Without it, the first that works for the provider.
  std::optional<Artifact> kind;
  ShapeBound least;
  ShapeBound most;
  /// The user has a [[model]] for it already, so the report gives only the keys to change.
  bool has_config = false;
};

/// Compiles ahead, and proves that a start then compiles nothing.
Result<rules::Report> prebuild(const PrebuildOptions& options, const os::Context& context);

/// Is the folder `session.prebuilt` current, and does it load without compiling? With no model, its manifest names one.
Result<rules::Report> verify_build(const config::SessionOptions& session, const config::Allowances& allowances,
                                   const os::Context& context);

}  // namespace whereran::operations
