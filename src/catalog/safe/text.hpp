#pragma once

#include <string>
#include <string_view>

#include "util/names.hpp"

/// What a report may keep of text that other programs wrote. Each function keeps only what is on a list, and changes
/// nothing when it is given its own result.
namespace whereran::inline catalog::inline safe {

/// Stands in the place of what was not kept.
constexpr std::string_view kWithheld = "[withheld]";

/// The known phrases of an error message, with the nodes, operators, libraries and error codes that they name. It is
/// classified as the whole message is.
std::string safe_message(std::string_view message);

/// The same with its plain words too. Those are not known to be safe, so this is only for the user's own screen.
std::string readable_message(std::string_view message);

/// The instruction of an image's build step, and the known tools that it runs: "RUN pip install, curl".
std::string safe_build_step(std::string_view step);

/// A download may be saved under its whole URL, with a password or a signature in it.
std::string without_query(const std::string& path);

/// Whether the value of a provider's option, or of a session entry if `provider` is empty, is known to be no secret.
bool is_safe_option(std::string_view provider, std::string_view key, std::string_view value);

}  // namespace whereran::inline catalog::inline safe
