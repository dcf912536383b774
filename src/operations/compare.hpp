#pragma once

#include "operations/operation.hpp"

namespace whereran::operations {

struct CompareOptions {
  config::SessionOptions session;
  config::Allowances allowances;
  /// The reference: another export of the model, or saved outputs. With neither, it is the model on the CPU.
  std::optional<std::string> other;
  std::optional<std::string> golden;
  /// A folder for the inputs and the reference's outputs.
  std::optional<std::string> save;
  Media media = Media::None;
  std::optional<int> sample_rate;
  int top_k = 5;
  /// The report also holds the pictures and clips that were written, for a page to show.
  bool keeps_media = false;
};

/// Are the outputs still good?
Result<rules::Report> compare(const CompareOptions& options, const os::Context& context);

}  // namespace whereran::operations
