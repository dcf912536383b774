#pragma once

#include "evidence/engine.hpp"

/// whereran.manifest, which describes a prebuilt folder.
namespace whereran::config {

std::string manifest_path(const std::string& folder);
std::string manifest_text(const Manifest& manifest);
/// Throws InputError.
Manifest read_manifest(const std::string& folder);

/// A path that the manifest in `folder` has, from the working folder.
std::string from_folder(const std::string& folder, const std::string& relative);

}  // namespace whereran::config
