#pragma once

/// Python's ORT module holds a copy of ORT that exports nothing, so its classes are wrapped from Python, by
/// python/whereran/_watching.py.
namespace whereran::hook {

/// Takes the function that initialises ORT's module, and returns one that runs that script first.
void* wrap_python_entry(void* entry);

}  // namespace whereran::hook
