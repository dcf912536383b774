#pragma once

#include <string>

namespace whereran::inline util {

/// The text without what it is known by its form to hold of people, hosts and secrets: home folders, `hostname=`,
/// passwords in URLs, the values of keys such as `token=`, well-known kinds of token, and GPUs' UUIDs.
std::string redacted(std::string text);

/// The text with `mask` in place of each `word` that stands alone, and is not part of a longer name.
std::string without_word(std::string text, const std::string& word, std::string_view mask);

}  // namespace whereran::inline util
