#pragma once

#include "evidence/evidence.hpp"

/// whereran.manifest, and the prebuilt folder that it describes.
namespace whereran {

std::string manifest_path(const std::string& folder);
std::string manifest_text(const Manifest& manifest);
/// Throws InputError.
Manifest read_manifest(const std::string& folder);

/// A path that the manifest in `folder` has, from the working folder.
std::string from_folder(const std::string& folder, const std::string& relative);

/// For Manifest::files. A timing cache is left out, because it has no part in the result.
Options hash_files(const std::string& folder);

/// The request for what is built in `folder`, in place of the model that it is built from.
CheckRequest with_build(CheckRequest request, const std::string& folder, Artifact kind,
                        const std::vector<ShapeRange>& shapes);

/// The same for CheckRequest::prebuilt, whose manifest gives the providers and the shapes if the request has none.
/// Without that, it looks for a manifest beside the model and in a provider's cache. Throws InputError.
CheckRequest with_prebuilt(CheckRequest request);

/// The folder of a provider's cache, or else the model's own if prebuild wrote it. Empty if there is neither.
std::string engine_folder(const std::string& model, const std::vector<ProviderChoice>& providers);

/// Reads the folder's manifest, if it has one, and hashes what that speaks of. `source` is the model that the build
/// should be of: empty if that is not known, and nothing for the one that the manifest names.
EngineEvidence look_at_engine(const std::string& folder, const std::optional<std::string>& source);

/// The widest vector instructions of this CPU, which code that was built for it may use.
std::string cpu_instructions();

}  // namespace whereran
