#pragma once

#include <span>
#include <string_view>

#include "util/names.hpp"

namespace whereran::inline catalog::inline safe {

/// The parts of error messages that hold nothing of a tensor or of an option's value. A phrase counts only if all of
/// it is there. It may have these places:
///
///     %n  a number of up to 6 digits      %w  an identifier
///     %v  a version                       %m  a node's or an input's name, with no spaces
///     %q  any name, up to the text that follows it in the phrase
///
/// Give a place only where the text around it shows that ORT wrote it, and where no tensor's value can reach it. An
/// index, a size or an inner shape can be such a value.
std::span<const std::string_view> safe_phrases();

}  // namespace whereran::inline catalog::inline safe
