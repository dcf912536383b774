#pragma once

#include "evidence/bench.hpp"

namespace whereran::inline evidence {

struct PipelinePart {
  /// Its path in the folder, less "/model.onnx" or the extension.
  std::string name;
  /// Index into the sessions.
  size_t session = 0;
  /// How often it runs in one pass.
  int runs = 1;
};

/// One pass, such as one image, with all of its parts loaded in one process.
struct PassTime {
  /// A fresh process, up to the end of each part's first run.
  double loading_ms = 0;
  /// What a part's run loses by following another part, summed over the parts.
  double switching_ms = 0;
  /// The median of each part that runs, in order.
  std::vector<double> run_ms;
  /// Each of those times its runs, and the switching.
  double total_ms = 0;
  /// Over the first subject's, round by round, without the switching.
  std::optional<Estimate> ratio;
};

/// A folder of models.
struct Pipeline {
  std::string folder;
  /// "Stable Diffusion XL". The next four are known only if this is.
  std::optional<std::string> family;
  std::optional<int64_t> height;
  std::optional<int64_t> width;
  std::optional<int64_t> batch;
  std::optional<int> steps;
  std::vector<PipelinePart> parts;
  /// Only for bench, and only if every part that runs was timed.
  std::optional<PassTime> pass;
};

}  // namespace whereran::inline evidence
