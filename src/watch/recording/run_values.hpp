#pragma once

#include "model/tensor.hpp"
#include "watch/sessions/observed_session.hpp"

namespace whereran::watch::inline recording {

struct RunValues {
  std::vector<model::Tensor> inputs;
  std::vector<model::Tensor> outputs;
};

/// The hook gives each value as ("input" or "output", name), and then as one of these, whose values follow each other
/// in `bytes`:
/// - ("tensor", ONNX's number for its type, "2x3"), with a ("text", length) for each element of a tensor of strings
/// - ("sequence", count), and that many values
/// - ("map"), and a tensor of its keys and one of its values
///
/// Other records before a value are passed over. Throws FormatError.
RunValues read_run_values(const std::vector<Record>& records, std::string_view bytes);

}  // namespace whereran::watch::inline recording
