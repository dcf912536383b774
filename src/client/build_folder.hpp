#pragma once

#include "evidence/engine.hpp"
#include "evidence/request.hpp"

/// A folder that prebuild wrote, or a provider's own cache, as a session uses it.
namespace whereran::client {

/// For Manifest::files. A timing cache is left out, because it has no part in the result.
Options hash_files(const std::string& folder);

/// The request for what is built in `folder`, in place of the model that it is built from.
SessionSpec with_build(SessionSpec request, const std::string& folder, Artifact kind,
                       const std::vector<ShapeRange>& shapes);

/// The same for SessionSpec::prebuilt, whose manifest gives the providers and the shapes if the request has none.
/// Without that, it looks for a manifest beside the model and in a provider's cache. Throws InputError.
SessionSpec with_prebuilt(SessionSpec request, const CheckPlan& plan);

/// The folder of a provider's cache, or else the model's own if prebuild wrote it. Empty if there is neither.
std::string engine_folder(const std::string& model, const std::vector<ProviderChoice>& providers);

/// Reads the folder's manifest, if it has one, and hashes what that speaks of. `source` is the model that the build
/// should be of: empty if that is not known, and nothing for the one that the manifest names.
EngineEvidence look_at_engine(const std::string& folder, const std::optional<std::string>& source);

}  // namespace whereran::client
