#pragma once

#include "model/editable/editable.hpp"

namespace whereran::model::editable {

/// Of a file that read_onnx_model accepts. Throws InputError.
Model read_model(const std::string& path);

/// These throw FormatError. The locations of external data stay as they are.
Model parse_model(std::string_view bytes);
Function parse_function(std::string_view bytes);
Attribute parse_attribute(std::string_view bytes);

}  // namespace whereran::model::editable
