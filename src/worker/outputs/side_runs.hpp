#pragma once

#include <functional>
#include <optional>

#include "model/lineage.hpp"
#include "worker/tested_model.hpp"

/// Runs of changed copies of a model, each in a session that is gone when the call returns.
namespace whereran::worker::inline outputs {

using Tensors = std::vector<model::Tensor>;

enum class Side : uint8_t { Providers, Cpu };

/// The outputs, and those of `inner` that the model has. On the CPU, a built model's source stands for it. Nothing if
/// that does not load or run.
std::optional<Tensors> read_out(const TestedModel& tested, Side side, const Tensors& inputs, const Strings& inner,
                                Step step);

/// The same on the CPU, up to 8 times, with the rounding errors of the model's own arithmetic or of `imposed` put in.
/// It stops once `wants_more` says no, and gives it nothing if the model cannot be changed so.
void run_with_rounding_errors(const TestedModel& tested, const Tensors& inputs, const Strings& inner,
                              model::Arithmetic imposed, const std::function<bool(const Tensors&)>& wants_more);

/// Null if there is none of that name.
const model::Tensor* find_tensor(const Tensors& tensors, const std::string& name);

}  // namespace whereran::worker::inline outputs
