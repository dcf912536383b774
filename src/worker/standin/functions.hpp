#pragma once

#include "util/text.hpp"

/// What answers the CUDA provider's calls while it makes a session with no GPU. Device memory is host memory, and no
/// kernel runs.
namespace whereran::worker::standin {

struct Device {
  /// 86 for compute capability 8.6.
  int sm = 86;
  /// Of the CUDA runtime that the provider links, on which the layout of its structs depends.
  int cuda_major = 12;
};

void set_device(Device described);

/// There is one for any name. A function either fills all of its out-parameters, or has none, or returns an error.
const void* function_for(const std::string& name);

/// Those that have an implementation of their own.
Strings known_functions();

/// The functions that were called and returned an error, because nothing is known of their out-parameters.
Strings refused_calls();

}  // namespace whereran::worker::standin
