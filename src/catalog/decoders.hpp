#pragma once

#include "util/text.hpp"

/// How Optimum and onnxruntime-genai name the inputs and outputs of a model that generates tokens.
namespace whereran::inline catalog {

/// The keys or the values of one layer, from earlier steps.
inline bool is_cache_input(std::string_view name) {
  return name.starts_with("past") && !name.contains("length") && !name.contains("mask");
}

/// Those that attend to an encoder's output. They are the same in every step.
inline bool is_encoder_cache(std::string_view name) { return contains_any(name, {"encoder", "cross"}); }

inline bool is_growing_cache(std::string_view name) { return is_cache_input(name) && !is_encoder_cache(name); }

/// The names under which a step may give the next value of a cache input.
inline Strings next_cache_names(const std::string& input) {
  return {replace_all(input, "past_key_values", "present"), replace_all(input, "past", "present")};
}

}  // namespace whereran::inline catalog
