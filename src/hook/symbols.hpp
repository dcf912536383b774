#pragma once

/// Finds the real functions behind those that the hook exports.
namespace whereran::hook {

/// The dlsym that the application would have called.
void* real_dlsym(void* library, const char* name);

/// The symbol as the library that holds `address` would find it among its own dependencies. Null if it has none but
/// the hook's.
void* symbol_beside(const void* address, const char* name);

}  // namespace whereran::hook
