#pragma once

#include <optional>

#include "runtime/workshop.hpp"

namespace whereran {

/// Loads the providers alone. Every attempt goes into `shop.seen`.
void load_providers(Workshop& shop);

/// Loads the providers, and makes a session from the user's own file as an application would: without any provider
/// that fails, and in the end on the CPU alone. Every attempt goes into `shop.seen`.
/// Nothing if this runtime cannot run the model. Throws InputError if the model or an option is invalid.
std::optional<Created> start_as_application(Workshop& shop);

}  // namespace whereran
