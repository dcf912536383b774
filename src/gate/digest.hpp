#pragma once

#include "util/text.hpp"

/// Each throws InputError if a file cannot be read.
namespace whereran {

/// Of the files' bytes, one after the other.
std::string sha256_of(const Strings& files);
/// Of the model's file and then its files of weights.
std::string model_sha256(const std::string& path);

}  // namespace whereran
