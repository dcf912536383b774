#pragma once

#include "evidence/evidence.hpp"
#include "os/context.hpp"

namespace whereran::tuning::inline prebuild {

/// One model to build.
struct BuildOrder {
  /// Its folder below the output folder. Empty for a model that stands alone.
  std::string name;
  /// With its runtime, its providers and the usual shapes.
  SessionSpec request;
  InputRequest least;
  InputRequest most;
  /// In the order in which they are tried.
  std::vector<Artifact> kinds;
  /// The folder of models that it is one of, if any.
  std::string pipeline;
  /// Otherwise the range of the build that it replaces is kept.
  bool has_range = false;
};

/// Throws InputError unless `folder` can be replaced, with no loss of anything that prebuild did not write.
void require_replaceable(const std::string& folder, const std::vector<BuildOrder>& orders);

/// Builds each model beside `folder`, proves it in fresh processes, and only if all are proved puts them in its place.
/// Each gets a session: of what was built, or else of the model as it is. Throws InputError.
Evidence build_ahead(const std::vector<BuildOrder>& orders, const std::string& folder, const os::Context& context);

}  // namespace whereran::tuning::inline prebuild
