#pragma once

#include <string_view>

/// Defines `std::string_view name()`, which returns the bytes that the file at `path` had when this was compiled.
#define WHERERAN_EMBED(name, path)                                                                  \
  asm(".pushsection .rodata\n" #name "_start:\n.incbin \"" path "\"\n" #name "_end:\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name##_start[];                               \
  extern "C" [[gnu::visibility("hidden")]] const char name##_end[];                                 \
  static std::string_view name() {                                                                  \
    return {static_cast<const char*>(name##_start), static_cast<const char*>(name##_end)};          \
  }
